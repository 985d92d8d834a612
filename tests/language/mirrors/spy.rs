//! A user's iterator that logs each call.

use cubecl::prelude::*;

use super::Log;

/// Counts from `start` to `end`, and overrides whatever std's adaptors might call.
#[cube]
pub struct Spy<'a> {
    start: u32,
    end: u32,
    /// A bit for each number that gives `None` instead.
    gaps: u32,
    log: &'a mut Log,
}

#[cube]
impl Spy<'_> {
    pub fn take_one(&mut self, from_back: bool) -> Option<u32> {
        if self.start == self.end {
            return None;
        }
        self.end -= from_back as u32;
        let item = if from_back { self.end } else { self.start };
        self.start += !from_back as u32;
        (self.gaps >> item & 1 == 0).then_some(item)
    }

    pub fn rest(&self) -> usize {
        (self.end - self.start) as usize
    }
}

#[cube]
impl Iterator for Spy<'_> {
    type Item = u32;

    fn next(&mut self) -> Option<u32> {
        self.log.add(1);
        self.take_one(false)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (if self.gaps == 0 { self.rest() } else { 0 }, Some(self.rest()))
    }

    fn nth(&mut self, n: usize) -> Option<u32> {
        self.log.add(100 + n as u32);
        self.start += n.min(self.rest()) as u32;
        self.take_one(false)
    }

    fn fold<B, F: FnMut(B, u32) -> B>(mut self, mut total: B, mut function: F) -> B {
        self.log.add(2);
        while let Some(item) = self.take_one(false) {
            total = function(total, item);
        }
        total
    }

    fn count(self) -> usize {
        self.log.add(3);
        self.rest()
    }

    fn last(mut self) -> Option<u32> {
        self.log.add(4);
        self.take_one(true)
    }

    fn find<P: FnMut(&u32) -> bool>(&mut self, mut test: P) -> Option<u32> {
        self.log.add(5);
        loop {
            let item = self.take_one(false)?;
            if test(&item) {
                return Some(item);
            }
        }
    }

    fn find_map<B, F: FnMut(u32) -> Option<B>>(&mut self, mut function: F) -> Option<B> {
        self.log.add(6);
        loop {
            if let Some(found) = function(self.take_one(false)?) {
                return Some(found);
            }
        }
    }
}

#[cube]
impl DoubleEndedIterator for Spy<'_> {
    fn next_back(&mut self) -> Option<u32> {
        self.log.add(7);
        self.take_one(true)
    }

    fn nth_back(&mut self, n: usize) -> Option<u32> {
        self.log.add(200 + n as u32);
        self.end -= n.min(self.rest()) as u32;
        self.take_one(true)
    }

    fn rfold<B, F: FnMut(B, u32) -> B>(mut self, mut total: B, mut function: F) -> B {
        self.log.add(8);
        while let Some(item) = self.take_one(true) {
            total = function(total, item);
        }
        total
    }

    fn rfind<P: FnMut(&u32) -> bool>(&mut self, mut test: P) -> Option<u32> {
        self.log.add(9);
        loop {
            let item = self.take_one(true)?;
            if test(&item) {
                return Some(item);
            }
        }
    }
}

#[cube]
impl ExactSizeIterator for Spy<'_> {}

#[cube]
pub fn spy(word: u32, log: &mut Log) -> Spy<'_> {
    Spy { start: 0, end: word % 12, gaps: 0, log }
}

#[cube]
pub fn unfused(word: u32, log: &mut Log) -> Spy<'_> {
    Spy { start: 0, end: word % 12, gaps: word >> 8 & word >> 20, log }
}

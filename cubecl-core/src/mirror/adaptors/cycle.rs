//! `Cycle`, over the iterator as it was at the start, and the clone of it that is running.

use core::iter::Cycle;

use super::prelude::*;
use crate::mirror::Clone;

adaptor! {
    [I: Iterator + Clone] Cycle<I>, (original, inner): (I, I);
    Iterator [] {
        facts { keeping(I::CUBE_FACTS, 0) | FUSED }
        size_hint {
            let (lower, upper) = I::size_hint(original);
            (select(lower == 0, 0, usize::MAX), upper.filter(|&upper| lower == 0 && upper == 0))
        }
        pull(end) {
            if let Some(item) = end.catch(|end| inner.__pull(end)) {
                return item;
            }
            *inner = <I as Clone>::clone(original);
            inner.__pull(end)
        }
        pull_nth(end, n) {
            end.unless(<Self as Iterator>::__advance(self, n) == 0);
            <Self as Iterator>::__pull(self, end)
        }
        advance(n) {
            let mut missing = inner.__advance(n);
            while missing != 0 {
                *inner = <I as Clone>::clone(original);
                let before = replace(&mut missing, inner.__advance(missing));
                if missing == before {
                    break;
                }
            }
            missing
        }
        fold(total, function) {
            for item in self {
                total = function(total, item);
            }
            total
        }
    }
}

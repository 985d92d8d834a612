//! When one expansion may stand for several calls. Each expansion costs two levels of rustc's
//! `recursion_limit`, and a hash function has a hundred calls of one macro.

use proc_macro2::{Ident, TokenStream, TokenTree};

use crate::names::{self, is_symbol};

/// What calls that take the same rule tend to share: their lone symbols and tags, comma by comma.
pub fn outline(arguments: TokenStream) -> Vec<String> {
    let tokens = Vec::from_iter(arguments);
    let each = tokens.split(|token| is_symbol(token, ',')).map(|argument| match argument {
        [at, tag, ..] if is_symbol(at, '@') => tag.to_string(),
        _ if argument.iter().all(|token| matches!(token, TokenTree::Punct(_))) => {
            argument.iter().map(ToString::to_string).collect()
        }
        _ => "_".into(),
    });
    each.collect()
}

/// Whether a rule may answer all calls that it matches, after some earlier rules.
pub fn may_answer_all(
    earlier: &[[TokenStream; 2]],
    matcher: &TokenStream,
    transcriber: &TokenStream,
) -> bool {
    is_only_match(earlier, matcher) && may_share_hygiene(transcriber)
}

/// Whether no earlier rule matches what a matcher does.
pub fn is_only_match(earlier: &[[TokenStream; 2]], matcher: &TokenStream) -> bool {
    earlier.iter().all(|[other, _]| are_disjoint(other, matcher))
}

/// Two matchers consume the same tokens while they are spelled alike. They are disjoint if they then
/// ask for different ones.
fn are_disjoint(first: &TokenStream, second: &TokenStream) -> bool {
    let [first, second] = [first, second].map(|matcher| Vec::from_iter(matcher.clone()));
    let (mut first, mut second) = (&first[..], &second[..]);
    loop {
        match (first, second) {
            (
                [a, _, _, TokenTree::Ident(kind), rest @ ..],
                [b, _, _, TokenTree::Ident(other), others @ ..],
            ) if is_fragment(a, first) && is_fragment(b, second) && kind == other => {
                (first, second) = (rest, others);
            }
            ([], [dollar, ..]) | ([dollar, ..], []) if is_symbol(dollar, '$') => {
                let longer = if first.is_empty() { second } else { first };
                return is_fragment(dollar, longer) && longer[3].to_string() != "vis";
            }
            ([a, ..], [b, ..]) if is_symbol(a, '$') || is_symbol(b, '$') => return false,
            ([TokenTree::Group(_), ..], [TokenTree::Group(_), ..]) | ([], []) => return false,
            ([a, rest @ ..], [b, others @ ..]) if a.to_string() == b.to_string() => {
                (first, second) = (rest, others)
            }
            _ => return true,
        }
    }
}

/// Whether some tokens, of which this is the first, start with `$name:kind`.
fn is_fragment(first: &TokenTree, tokens: &[TokenTree]) -> bool {
    is_symbol(first, '$') && matches!(tokens, [_, TokenTree::Ident(_), _, TokenTree::Ident(_), ..])
}

/// In one expansion, the variables that one call declares are visible to the next. That changes nothing
/// if each name that a statement may declare is first met in the pattern of a plain `let`.
fn may_share_hygiene(transcriber: &TokenStream) -> bool {
    let tokens = Vec::from_iter(transcriber.clone());
    let mut settled = Vec::new();
    let mut at_risk = Vec::new();
    declared(&tokens, &mut at_risk);
    tokens.split(|token| is_symbol(token, ';')).all(|statement| {
        let (pattern, rest) = match statement {
            [TokenTree::Ident(keyword), ..] if keyword == "let" => statement
                .split_at(statement.iter().take_while(|token| !is_symbol(token, '=')).count()),
            _ => (&[][..], statement),
        };
        let is_safe = |name: &Ident| {
            !at_risk.contains(name)
                || settled.contains(name)
                || words(&tokens).iter().filter(|word| *word == name).count() == 1
        };
        let is_clean = words(rest).iter().all(is_safe);
        settled.extend(words(pattern));
        is_clean
    })
}

/// Adds the names that some statements may declare in the caller's block: those in a `let`'s pattern,
/// and any that another macro is given.
fn declared(statements: &[TokenTree], names: &mut Vec<Ident>) {
    for (index, token) in statements.iter().enumerate() {
        let (before, after) = (&statements[..index], &statements[index + 1..]);
        match (token, before) {
            (TokenTree::Ident(keyword), _) if keyword == "let" => {
                names.extend(words(
                    after.split(|token| is_symbol(token, '=')).next().unwrap_or_default(),
                ));
            }
            (TokenTree::Group(group), [.., dollar]) if is_symbol(dollar, '$') => {
                declared(&Vec::from_iter(group.stream()), names);
            }
            (TokenTree::Group(group), [.., bang]) if is_symbol(bang, '!') => {
                names.extend(words(&Vec::from_iter(group.stream())));
            }
            _ => {}
        }
    }
}

/// The words among some tokens that could be variables of the macro's own.
fn words(tokens: &[TokenTree]) -> Vec<Ident> {
    let each = tokens.iter().enumerate().flat_map(|(index, token)| match token {
        TokenTree::Group(group) => words(&Vec::from_iter(group.stream())),
        TokenTree::Ident(name)
            if !tokens[..index].last().is_some_and(|last| is_symbol(last, '$'))
                && !names::is_among(name, "let mut ref as _")
                && !names::is_among(name, names::PRIMITIVES) =>
        {
            vec![name.clone()]
        }
        _ => Vec::new(),
    });
    each.collect()
}

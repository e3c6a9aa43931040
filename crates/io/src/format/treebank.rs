//! Sentiment treebank trees, one on each line: `(3 (2 A) (4 (3 fine) (2 film)))`.

use sentsh_runtime::limits::MAX_TREE_DEPTH;
use sentsh_runtime::text::with_commas;
use sentsh_runtime::{Result, bail, ensure};

/// A tree's sentence and the label of its root.
#[derive(Debug, PartialEq)]
pub struct Tree<'a> {
    /// The root's label.
    pub label: &'a str,
    /// The leaves, separated by spaces.
    pub text: String,
}

/// Parses one tree. This does not recurse, so any depth is safe.
pub fn parse(line: &str) -> Result<Tree<'_>> {
    walk(line, usize::MAX, |_, _| ())
}

/// Every subtree of one tree, each after its own subtrees.
pub fn phrases(line: &str) -> Result<Vec<Tree<'_>>> {
    let mut phrases = Vec::new();
    walk(line, MAX_TREE_DEPTH, |label, text| phrases.push(Tree { label, text: text.into() }))?;
    Ok(phrases)
}

/// Parses a tree that is at most `depth` deep, and calls `visit` with the label and the leaves of each node.
fn walk<'a>(line: &'a str, depth: usize, mut visit: impl FnMut(&'a str, &str)) -> Result<Tree<'a>> {
    let mut rest = line.trim();
    ensure!(rest.starts_with('('), "expected a tree that starts with `(`");
    let mut root = None;
    let mut text = String::new();
    // For each node that is not closed yet: its label, and the position in `text` where its leaves start.
    let mut open = Vec::new();
    while !rest.is_empty() {
        ensure!(!open.is_empty() || root.is_none(), "there is text after the tree's last `)`");
        let length = match rest.as_bytes()[0] {
            b'(' => {
                let label = rest[1..].split([' ', '(', ')']).next().unwrap_or_default();
                ensure!(!label.is_empty(), "a node of the tree has no label");
                ensure!(open.len() < depth, "the tree is more than {} deep", with_commas(depth));
                root.get_or_insert(label);
                open.push((label, text.len()));
                1 + label.len()
            }
            b')' => {
                if let Some((label, start)) = open.pop() {
                    visit(label, text[start..].trim_start());
                }
                1
            }
            _ => {
                let leaf = rest.split(['(', ')']).next().unwrap_or_default();
                if !text.is_empty() {
                    text.push(' ');
                }
                text.push_str(leaf.trim_end());
                leaf.len()
            }
        };
        rest = rest[length..].trim_start();
    }
    match root {
        Some(label) if open.is_empty() => Ok(Tree { label, text }),
        _ => bail!("the tree lacks a closing `)`"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_root_label_and_the_leaves() {
        assert_eq!(parse("(3 (2 A) (4 (3 fine) (2 film)))").unwrap(), Tree { label: "3", text: "A fine film".into() });
        let deep = format!("{}word{}", "(1 ".repeat(100_000), ")".repeat(100_000));
        assert_eq!(parse(&deep).unwrap().text, "word");
    }

    #[test]
    fn lists_every_phrase() {
        let phrases = phrases("(3 (2 A) (4 (3 fine) (2 film)))").unwrap();
        let phrases: Vec<_> = phrases.iter().map(|phrase| format!("{} {}", phrase.label, phrase.text)).collect();
        assert_eq!(phrases, ["2 A", "3 fine", "2 film", "4 fine film", "3 A fine film"]);
    }

    #[test]
    fn phrases_are_not_listed_for_a_tree_that_is_too_deep() {
        let tree = |depth| format!("{}{}", "(1 a ".repeat(depth), ")".repeat(depth));
        assert_eq!(phrases(&tree(MAX_TREE_DEPTH)).unwrap().len(), MAX_TREE_DEPTH);
        assert_eq!(phrases(&tree(100_000)).unwrap_err().to_string(), "the tree is more than 1,000 deep");
    }

    #[test]
    fn rejects_broken_trees() {
        for line in ["", "word", "(3 (2 A)", "(3 A))", "(3 A) (2 B)", "((2 A))"] {
            assert!(parse(line).is_err(), "{line}");
        }
    }
}

//! CPPF's `config.yaml`, as Hydra writes it.

use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use saphyr_parser::{Event, Parser};

use super::{Parsed, read};
use crate::{Category, Result};

const MOST_BYTES: usize = 1 << 20;
/// Of nesting, and of references to references.
const DEEPEST: usize = 32;

/// Reads a network's settings from its `.hydra/config.yaml`.
///
/// It needs `res`, `vote_range`, `scale_mean` and `regress_right`, and logits also need `tr_num_bins`
/// and `rot_num_bins`, and a network `knn`.
/// `up_sym`, `right_sym` and `z_right` are false if absent. Each is looked for at
/// the top level and then under `category`; other keys are ignored. Aliases and `${key}` are followed.
pub fn read_config(path: impl AsRef<Path>) -> Result<Category> {
    read(path.as_ref(), |bytes| {
        if bytes.len() > MOST_BYTES {
            return Err(format!("it has {} bytes; expected a short YAML file", bytes.len()));
        }
        let text = String::from_utf8_lossy(bytes);
        if text.contains('\0') {
            return Err("it is UTF-16 or not text; expected YAML in UTF-8".into());
        }
        Config(parse(text.trim_start_matches('\u{feff}'))?).category()
    })
}

/// Aliases share their node, so a file that nests them stays as small as it is.
enum Node {
    Text(String),
    List(Vec<Rc<Node>>),
    /// Keys and values in turn.
    Map(Vec<Rc<Node>>),
}

fn parse(text: &str) -> Parsed<Rc<Node>> {
    let (mut open, mut anchors) = (Vec::<(usize, usize, Vec<_>)>::new(), HashMap::new());
    for event in Parser::new_from_str(text) {
        let (event, _) = event.map_err(|error| format!("it is not YAML: {error}"))?;
        let ends_map = event == Event::MappingEnd;
        let (anchor, (depth, node)) = match event {
            Event::Scalar(text, _, anchor, _) => (anchor, (0, Rc::new(Node::Text(text.into())))),
            Event::Alias(anchor) => {
                (0, anchors.get(&anchor).cloned().ok_or("an alias refers to its own parent")?)
            }
            Event::SequenceStart(anchor, _) | Event::MappingStart(anchor, _) => {
                open.push((anchor, 1, Vec::new()));
                continue;
            }
            Event::SequenceEnd | Event::MappingEnd => {
                let (anchor, depth, items) = open.pop().unwrap_or_default();
                let node = if ends_map { Node::Map(items) } else { Node::List(items) };
                (anchor, (depth, Rc::new(node)))
            }
            _ => continue,
        };
        if depth > DEEPEST {
            return Err(format!("it is nested more than {DEEPEST} deep"));
        }
        anchors.insert(anchor, (depth, Rc::clone(&node)));
        match open.last_mut() {
            Some((_, deepest, items)) => {
                *deepest = (depth + 1).max(*deepest);
                items.push(node);
            }
            None if matches!(*node, Node::Map(_)) => return Ok(node),
            None => break,
        }
    }
    Err("it holds no keys; expected lines such as `res: 4e-3`".into())
}

impl Node {
    fn get(&self, key: &str) -> Parsed<Option<&Self>> {
        let Self::Map(items) = self else { return Ok(None) };
        let is_key =
            |node: &Self| matches!(node, Self::Text(text) if text.eq_ignore_ascii_case(key));
        let mut values =
            items.chunks_exact(2).filter(|pair| is_key(&pair[0])).map(|pair| &*pair[1]);
        match (values.next(), values.next()) {
            (first, None) => Ok(first),
            _ => Err(format!("it has the key `{key}` twice")),
        }
    }

    fn words(&self) -> String {
        match self {
            Self::Text(text) => format!("{:?}", text.chars().take(40).collect::<String>()),
            Self::List(items) => format!("a list of {}", items.len()),
            Self::Map(_) => "a mapping".into(),
        }
    }
}

struct Config(Rc<Node>);

impl Config {
    fn category(&self) -> Parsed<Category> {
        let flag = |key| self.value(key, "true or false", |node| self.flag(node));
        let bins = |key| self.value(key, "a whole number", |node| self.text(node)?.parse().ok());
        let res = self.value("res", "a number, such as 0.004", |node| self.number(node))?;
        let category = Category {
            res: needed("res", res)?,
            vote_range: self.numbers("vote_range")?,
            scale_mean: self.numbers("scale_mean")?,
            tr_num_bins: bins("tr_num_bins")?,
            rot_num_bins: bins("rot_num_bins")?,
            knn: bins("knn")?,
            regress_right: needed("regress_right", flag("regress_right")?)?,
            up_sym: flag("up_sym")?.unwrap_or(false),
            right_sym: flag("right_sym")?.unwrap_or(false),
            z_right: flag("z_right")?.unwrap_or(false),
        };
        category.check().map_err(|error| error.to_string())?;
        Ok(category)
    }

    fn value<T>(
        &self,
        key: &str,
        expected: &str,
        read: impl Fn(&Node) -> Option<T>,
    ) -> Parsed<Option<T>> {
        let node = match (self.0.get(key)?, self.0.get("category")?) {
            (None, Some(group)) => group.get(key)?,
            (top, _) => top,
        };
        let value = |node| {
            read(node).ok_or_else(|| format!("`{key}` is {}; expected {expected}", node.words()))
        };
        node.map(value).transpose()
    }

    /// What `node` stands for, if it is `${some.key}`.
    fn resolve<'n>(&'n self, mut node: &'n Node) -> Option<&'n Node> {
        for _ in 0..DEEPEST {
            let Node::Text(text) = node else { return Some(node) };
            let Some(path) = text.strip_prefix("${").and_then(|rest| rest.strip_suffix('}')) else {
                return Some(node);
            };
            node = path.split('.').try_fold(&*self.0, |parent, key| parent.get(key).ok()?)?;
        }
        None
    }

    fn text<'n>(&'n self, node: &'n Node) -> Option<&'n str> {
        match self.resolve(node)? {
            Node::Text(text) => Some(text.trim()),
            _ => None,
        }
    }

    fn number(&self, node: &Node) -> Option<f64> {
        self.text(node)?.parse().ok()
    }

    fn flag(&self, node: &Node) -> Option<bool> {
        match self.text(node)?.to_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Some(true),
            "false" | "no" | "off" | "0" => Some(false),
            _ => None,
        }
    }

    fn numbers<const N: usize>(&self, key: &str) -> Parsed<[f64; N]> {
        let numbers = self.value(key, &format!("a list of {N} numbers, such as 0.1"), |node| {
            let Node::List(items) = self.resolve(node)? else { return None };
            items.iter().map(|item| self.number(item)).collect::<Option<Vec<_>>>()?.try_into().ok()
        })?;
        needed(key, numbers)
    }
}

fn needed<T>(key: &str, value: Option<T>) -> Parsed<T> {
    value.ok_or_else(|| {
        format!("it has no key `{key}`; expected the .hydra/config.yaml of a CPPF network")
    })
}

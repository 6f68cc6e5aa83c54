//! Results as text or JSON. Both come from one list of fields, so they cannot disagree.

use std::time::Duration;

use crate::{Engine, Found, Mode, Plane, Pose, Rotation};
use serde_json::{Value, json};

use crate::cli::canvas::Entry;
use crate::cli::{NO_CONSENSUS, Outcome, tell};

pub trait Describe {
    /// A JSON object of the result's fields.
    fn describe(&self) -> Value;
    /// The directions that stand for it on a map of the votes, each with a suffix for its number.
    fn marks(&self) -> Vec<(&'static str, [f64; 3])>;

    fn entry(&self) -> Entry {
        let fields = self.describe();
        let number = |name: &str| fields[name].as_f64().unwrap_or_default();
        let (score, support, error) =
            (number("score"), 100.0 * number("support"), number("standard_error").to_degrees());
        let doubt = if fields["ambiguous"] == true { ", ambiguous" } else { "" };
        let legend =
            format!("score {score:.3}, support {support:.1}%, standard error {error:.3}°{doubt}");
        Entry { legend, marks: self.marks() }
    }
}

impl Describe for Mode {
    fn describe(&self) -> Value {
        json!({
            "direction": self.direction,
            "score": self.score,
            "support": self.support,
            "standard_error": self.standard_error,
            "ambiguous": self.ambiguous,
        })
    }

    fn marks(&self) -> Vec<(&'static str, [f64; 3])> {
        vec![("", self.direction)]
    }
}

impl Describe for Plane {
    fn describe(&self) -> Value {
        json!({
            "normal": self.normal,
            "offset": self.offset,
            "centre": self.centre,
            "band": self.band,
            "score": self.score,
            "support": self.support,
            "standard_error": self.standard_error,
            "ambiguous": self.ambiguous,
        })
    }

    fn marks(&self) -> Vec<(&'static str, [f64; 3])> {
        vec![("", self.normal)]
    }
}

impl Describe for Rotation {
    fn describe(&self) -> Value {
        json!({
            "rotation": self.rotation,
            "quaternion": self.quaternion,
            "free_axis": self.free_axis,
            "band": self.band,
            "score": self.score,
            "support": self.support,
            "standard_error": self.standard_error,
            "ambiguous": self.ambiguous,
        })
    }

    fn marks(&self) -> Vec<(&'static str, [f64; 3])> {
        ["x", "y", "z"].into_iter().zip(self.rotation).collect()
    }
}

impl Describe for Pose {
    fn describe(&self) -> Value {
        json!({
            "rotation": self.rotation,
            "quaternion": self.quaternion(),
            "translation": self.translation,
            "scale": self.scale,
            "size": self.size,
            "box_centre": self.box_centre,
            "free_axis": self.free_axis,
            "band": self.band,
            "score": self.score,
            "support": self.support,
            "standard_error": self.standard_error,
            "translation_standard_error": self.translation_standard_error,
            "ambiguous": self.ambiguous,
        })
    }

    fn marks(&self) -> Vec<(&'static str, [f64; 3])> {
        let column = |k: usize| self.rotation.map(|row| row[k]);
        vec![("x", column(0)), ("y", column(1)), ("z", column(2))]
    }
}

pub fn report<T: Describe>(
    engine: &Engine,
    found: &Found<T>,
    median: Option<Duration>,
    json: bool,
) -> Outcome {
    let mut object = json!({
        "device": engine.device().to_string(),
        "results": found.results.iter().map(T::describe).collect::<Vec<_>>(),
        "drawn": found.drawn,
        "skipped": found.skipped,
    });
    if let Some(median) = median {
        object["median_us"] = json!(median.as_nanos() as f64 / 1e3);
    }
    if found.results.iter().any(|result| result.describe()["free_axis"].is_array()) {
        tell("note: the votes leave the turn about free_axis undetermined");
    }
    if found.best().is_none() {
        let (usable, drawn) = (found.drawn - found.skipped, found.drawn);
        tell(&format!("no consensus among {usable} usable votes of {drawn} drawn"));
    }
    Outcome {
        text: printed(&object, json),
        status: if found.best().is_some() { 0 } else { NO_CONSENSUS },
    }
}

pub fn printed(object: &Value, json: bool) -> String {
    if json { format!("{object}\n") } else { lines(object) }
}

/// One line for each field, with the fields of each result in place of `results`.
fn lines(object: &Value) -> String {
    let line = |(name, value): (&String, &Value)| match value {
        Value::Array(results) if name == "results" => {
            results.iter().map(|result| lines(result) + "\n").collect()
        }
        _ => format!("{name:<15} {}\n", words(value)),
    };
    object.as_object().into_iter().flatten().map(line).collect()
}

fn words(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => "none".into(),
        Value::Array(rows) if rows.iter().all(Value::is_array) => {
            rows.iter().map(words).collect::<Vec<_>>().join("; ")
        }
        Value::Array(items) => items.iter().map(words).collect::<Vec<_>>().join(" "),
        Value::Number(number) if number.is_f64() => {
            // Adding zero turns -0 into 0.
            format!("{}", (number.as_f64().unwrap_or_default() * 1e6).round() / 1e6 + 0.0)
        }
        other => other.to_string(),
    }
}

//! Results as text or JSON. Both come from one list of fields, so they cannot disagree.

use std::time::Duration;

use rotvote::{Engine, Found, Mode, Plane};
use serde_json::{Value, json};

use crate::{NO_CONSENSUS, Outcome, tell};

pub trait Describe {
    /// A JSON object of the result's fields.
    fn describe(&self) -> Value;
}

impl Describe for Mode {
    fn describe(&self) -> Value {
        json!({ "direction": self.direction, "score": self.score, "ambiguous": self.ambiguous })
    }
}

impl Describe for Plane {
    fn describe(&self) -> Value {
        json!({
            "normal": self.normal,
            "offset": self.offset,
            "score": self.score,
            "ambiguous": self.ambiguous,
        })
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
    if found.best().is_none() {
        tell(&format!("no consensus among {} usable votes", found.drawn - found.skipped));
    }
    Outcome {
        text: if json { format!("{object}\n") } else { lines(&object) },
        status: if found.best().is_some() { 0 } else { NO_CONSENSUS },
    }
}

/// One line for each field, with the fields of each result in place of `results`.
fn lines(object: &Value) -> String {
    let line = |(name, value): (&String, &Value)| match value {
        Value::Array(results) if name == "results" => results.iter().map(lines).collect(),
        _ => format!("{name:<10} {}\n", words(value)),
    };
    object.as_object().into_iter().flatten().map(line).collect()
}

fn words(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(words).collect::<Vec<_>>().join(" "),
        Value::Number(number) if number.is_f64() => {
            // Adding zero turns -0 into 0.
            format!("{}", (number.as_f64().unwrap_or_default() * 1e6).round() / 1e6 + 0.0)
        }
        other => other.to_string(),
    }
}

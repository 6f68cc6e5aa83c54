//! The part of Python's pickle format, protocols 2 to 5, that state dicts use.
//!
//! Nothing is imported or called: the few names that a state dict holds become plain values, and
//! any other is refused. Containers lie in one flat list and refer to each other by index, so
//! nesting, sharing and cycles cost neither copies nor recursion, and each instruction adds at most
//! one value.

use std::collections::HashMap;

use super::Parsed;
use super::unread::{Unread, quoted};
use crate::DType;

/// A tensor takes about 30.
const MOST_INSTRUCTIONS: usize = 1 << 20;

/// Indices are those of [`Pickle::items`].
#[derive(Clone, Copy)]
pub(super) enum Value<'a> {
    Integer(i64),
    Text(&'a [u8]),
    Tuple(usize),
    List(usize),
    /// Keys and values in turn.
    Dict(usize),
    Global(Global),
    /// The tuple that identifies a storage.
    Storage(usize),
    /// The arguments from which PyTorch would rebuild a tensor.
    Tensor(usize),
    /// `None`, a boolean, a float, bytes or a huge integer: no weight depends on these.
    Other,
}

#[derive(Clone, Copy)]
pub(super) enum Global {
    OrderedDict,
    RebuildTensor,
    RebuildParameter,
    StorageOf(DType),
}

pub(super) struct Pickle<'a> {
    pub root: Value<'a>,
    containers: Vec<Vec<Value<'a>>>,
}

impl<'a> Pickle<'a> {
    pub fn parse(bytes: &'a [u8]) -> Parsed<Self> {
        let mut input = Unread::at(bytes, 0, "its pickle");
        if !matches!(input.take(2)?, [0x80, 2..=5]) {
            let start = quoted(&bytes[..2]);
            return Err(format!("its pickle starts with {start}; expected protocol 2 to 5"));
        }
        let mut machine = Machine::default();
        for _ in 0..MOST_INSTRUCTIONS {
            match input.number(1)? as u8 {
                b'.' => return Ok(Self { root: machine.pop()?, containers: machine.containers }),
                code => machine.step(code, &mut input)?,
            }
        }
        Err(format!("its pickle has over {MOST_INSTRUCTIONS} instructions; {ONLY_WEIGHTS}"))
    }

    pub fn items(&self, container: usize) -> &[Value<'a>] {
        &self.containers[container]
    }
}

pub(super) const ONLY_WEIGHTS: &str = "expected a state dict, with nothing but tensors and plain \
    values. If it is a whole model or a training checkpoint, load it in PyTorch and write it with \
    torch.save(model.state_dict(), path)";

#[derive(Default)]
struct Machine<'a> {
    stack: Vec<Value<'a>>,
    /// Heights of the stack.
    marks: Vec<usize>,
    memo: HashMap<u64, Value<'a>>,
    containers: Vec<Vec<Value<'a>>>,
}

impl<'a> Machine<'a> {
    fn step(&mut self, code: u8, input: &mut Unread<'a>) -> Parsed<()> {
        let value = match code {
            // FRAME, MARK
            0x95 => return input.take(8).map(drop),
            b'(' => {
                self.marks.push(self.stack.len());
                return Ok(());
            }
            // NONE, NEWTRUE, NEWFALSE; BINFLOAT; SHORT_BINBYTES, BINBYTES
            b'N' | 0x88 | 0x89 => Value::Other,
            b'G' => input.take(8).map(|_| Value::Other)?,
            b'C' => input.counted(1).map(|_| Value::Other)?,
            b'B' => input.counted(4).map(|_| Value::Other)?,
            // BININT1, BININT2, BININT, LONG1
            b'K' => Value::Integer(input.number(1)? as i64),
            b'M' => Value::Integer(input.number(2)? as i64),
            b'J' => signed(input.take(4)?),
            0x8a => signed(input.counted(1)?),
            // SHORT_BINUNICODE, BINUNICODE
            0x8c => Value::Text(input.counted(1)?),
            b'X' => Value::Text(input.counted(4)?),
            // EMPTY_TUPLE, TUPLE1 to TUPLE3, TUPLE, EMPTY_LIST, EMPTY_DICT
            b')' => Value::Tuple(self.container(Vec::new())),
            0x85..=0x87 => {
                let items = self.last(usize::from(code - 0x84))?;
                Value::Tuple(self.container(items))
            }
            b't' => {
                let items = self.since_mark()?;
                Value::Tuple(self.container(items))
            }
            b']' => Value::List(self.container(Vec::new())),
            b'}' => Value::Dict(self.container(Vec::new())),
            // APPEND, SETITEM, APPENDS, SETITEMS
            b'a' | b's' | b'e' | b'u' => self.extend(code)?,
            // BINPUT, LONG_BINPUT, MEMOIZE, BINGET, LONG_BINGET
            b'q' => self.remember(input.number(1)?)?,
            b'r' => self.remember(input.number(4)?)?,
            0x94 => self.remember(self.memo.len() as u64)?,
            b'h' => self.recall(input.number(1)?)?,
            b'j' => self.recall(input.number(4)?)?,
            // GLOBAL, STACK_GLOBAL
            b'c' => global(input.line()?, input.line()?)?,
            0x93 => match (self.pop()?, self.pop()?) {
                (Value::Text(name), Value::Text(module)) => global(module, name)?,
                _ => return Err(damaged("a name is not text")),
            },
            // BINPERSID
            b'Q' => match self.pop()? {
                Value::Tuple(id) => Value::Storage(id),
                _ => return Err(damaged("a storage is not identified by a tuple")),
            },
            // REDUCE
            b'R' => self.reduce()?,
            // BUILD, which gives a state dict its `_metadata`.
            b'b' => match (self.pop()?, self.pop()?) {
                (_, dict @ Value::Dict(_)) => dict,
                _ => return Err(damaged("something other than a dict is given attributes")),
            },
            _ => return Err(format!("its pickle uses {}; {ONLY_WEIGHTS}", instruction(code))),
        };
        self.stack.push(value);
        Ok(())
    }

    fn container(&mut self, items: Vec<Value<'a>>) -> usize {
        self.containers.push(items);
        self.containers.len() - 1
    }

    /// The height of the stack without its last `count` values, which may not lie below a mark.
    fn below(&self, count: usize) -> Parsed<usize> {
        let floor = self.marks.last().copied().unwrap_or(0);
        let height = self.stack.len().checked_sub(count).filter(|&height| height >= floor);
        height.ok_or_else(|| damaged("an instruction lacks its operands"))
    }

    fn pop(&mut self) -> Parsed<Value<'a>> {
        Ok(self.stack.remove(self.below(1)?))
    }

    fn last(&mut self, count: usize) -> Parsed<Vec<Value<'a>>> {
        Ok(self.stack.drain(self.below(count)?..).collect())
    }

    fn since_mark(&mut self) -> Parsed<Vec<Value<'a>>> {
        let mark = self.marks.pop().ok_or_else(|| damaged("a sequence has no start"))?;
        Ok(self.stack.drain(mark..).collect())
    }

    fn extend(&mut self, code: u8) -> Parsed<Value<'a>> {
        let items = match code {
            b'a' => self.last(1),
            b's' => self.last(2),
            _ => self.since_mark(),
        }?;
        let target = self.pop()?;
        match (code, target, items.len() % 2) {
            (b'a' | b'e', Value::List(index), _) | (b's' | b'u', Value::Dict(index), 0) => {
                self.containers[index].extend(items);
                Ok(target)
            }
            _ => Err(damaged("items do not suit their container")),
        }
    }

    fn remember(&mut self, key: u64) -> Parsed<Value<'a>> {
        let value = self.pop()?;
        self.memo.insert(key, value);
        Ok(value)
    }

    fn recall(&self, key: u64) -> Parsed<Value<'a>> {
        self.memo.get(&key).copied().ok_or_else(|| damaged("a reference leads nowhere"))
    }

    fn reduce(&mut self) -> Parsed<Value<'a>> {
        let (Value::Tuple(arguments), Value::Global(function)) = (self.pop()?, self.pop()?) else {
            return Err(damaged("a call lacks its function or its arguments"));
        };
        match (function, &self.containers[arguments][..]) {
            (Global::OrderedDict, []) => Ok(Value::Dict(self.container(Vec::new()))),
            (Global::RebuildTensor, _) => Ok(Value::Tensor(arguments)),
            (Global::RebuildParameter, &[tensor @ Value::Tensor(_), ..]) => Ok(tensor),
            _ => Err(damaged("a call has the wrong arguments")),
        }
    }
}

fn damaged(fault: &str) -> String {
    format!("its pickle is damaged: {fault}")
}

/// A little-endian integer in two's complement.
fn signed(bytes: &[u8]) -> Value<'static> {
    if bytes.len() > 8 {
        return Value::Other;
    }
    let sign = bytes.last().map_or(0, |&top| i64::from(top as i8) >> 8);
    Value::Integer(bytes.iter().rev().fold(sign, |number, &byte| number << 8 | i64::from(byte)))
}

fn global(module: &[u8], name: &[u8]) -> Parsed<Value<'static>> {
    Ok(Value::Global(match (module, name) {
        (b"collections", b"OrderedDict") => Global::OrderedDict,
        (b"torch._utils", b"_rebuild_tensor" | b"_rebuild_tensor_v2") => Global::RebuildTensor,
        (b"torch._utils", b"_rebuild_parameter" | b"_rebuild_parameter_with_state") => {
            Global::RebuildParameter
        }
        (b"torch", b"HalfStorage") => Global::StorageOf(DType::F16),
        (b"torch", b"BFloat16Storage") => Global::StorageOf(DType::BF16),
        (b"torch", b"FloatStorage") => Global::StorageOf(DType::F32),
        (b"torch", b"DoubleStorage") => Global::StorageOf(DType::F64),
        (b"torch", b"BoolStorage" | b"ByteStorage") => Global::StorageOf(DType::U8),
        (b"torch", b"CharStorage") => Global::StorageOf(DType::I8),
        (b"torch", b"ShortStorage") => Global::StorageOf(DType::I16),
        (b"torch", b"IntStorage") => Global::StorageOf(DType::I32),
        (b"torch", b"LongStorage") => Global::StorageOf(DType::I64),
        _ => {
            let name = quoted(&[module, name].join(&b'.'));
            return Err(format!("its pickle refers to {name}; {ONLY_WEIGHTS}"));
        }
    }))
}

/// The name of an instruction that state dicts do not use.
fn instruction(code: u8) -> String {
    let name = match code {
        b'i' => "INST",
        b'o' => "OBJ",
        0x81 => "NEWOBJ",
        0x82..=0x84 => "EXT",
        0x8f => "EMPTY_SET",
        0x91 => "FROZENSET",
        0x92 => "NEWOBJ_EX",
        0x96 => "BYTEARRAY8",
        0x97 => "NEXT_BUFFER",
        _ => return format!("the instruction {code:#04x}"),
    };
    format!("the instruction {name}")
}

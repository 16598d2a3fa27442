//! Reductions on a GPU. A kernel is written for each operation, type and number of operands when
//! it is first needed, and gives the host's results but for the payload of a NaN.

use std::fmt::Write;

use super::Builtin::{self, *};
use super::{Method, Reducer};
use crate::cuda::Gpu;
use crate::datatype::{Datatype, Kind, Scalar};
use crate::error::Result;

/// How PTX names a number's type in memory, and the type in which it is worked on.
#[derive(Clone, Copy)]
struct Number {
    scalar: Scalar,
    stored: &'static str,
    working: &'static str,
}

impl Number {
    fn of(scalar: Scalar) -> Option<Self> {
        use Scalar::*;
        let (stored, working) = match scalar {
            I8 => ("s8", "s32"),
            U8 => ("u8", "u32"),
            I16 => ("s16", "s32"),
            U16 => ("u16", "u32"),
            I32 => ("s32", "s32"),
            U32 => ("u32", "u32"),
            I64 | Long => ("s64", "s64"),
            U64 | UnsignedLong => ("u64", "u64"),
            F16 => ("f16", "f32"),
            Bf16 => ("bf16", "f32"),
            F32 => ("f32", "f32"),
            F64 => ("f64", "f64"),
            I128 | F128 | LongDouble | WideChar => return None,
        };
        Some(Self { scalar, stored, working })
    }

    fn is_float(self) -> bool {
        self.working.starts_with('f')
    }
}

/// A predefined operation on elements of one number, or of two that are equally wide.
pub struct GpuReducer {
    op: Builtin,
    parts: Vec<Number>,
}

impl Reducer {
    /// `None` for what only the host can do.
    pub fn on_gpu(&self, datatype: &Datatype) -> Option<GpuReducer> {
        let Method::Builtin { builtin, .. } = self.0 else { return None };
        GpuReducer::new(builtin, datatype.kind()?)
    }
}

impl GpuReducer {
    /// A kernel's arguments may take 4 KiB.
    pub const MOST_OPERANDS: usize = 128;

    /// `None` for what only the host can do.
    pub fn new(op: Builtin, kind: Kind) -> Option<Self> {
        let scalars = match kind {
            _ if op.is_for_windows_only() => return None,
            Kind::Complex(scalar) => vec![scalar; 2],
            Kind::Pair(value, location) if value.size() == location.size() => vec![value, location],
            Kind::Pair(..) => return None,
            kind => vec![kind.element().scalar],
        };
        Some(Self { op, parts: scalars.into_iter().map(Number::of).collect::<Option<_>>()? })
    }

    /// What every address must be a multiple of.
    pub fn alignment(&self) -> usize {
        self.parts[0].scalar.size()
    }

    /// Combines `inputs` in the collectives' pairwise tree, and stores the result in each output.
    ///
    /// # Safety
    /// All are aligned and hold `bytes` that `gpu` reaches. An output equals an input or overlaps none.
    pub unsafe fn fold(
        &self,
        gpu: Gpu,
        inputs: &[usize],
        outputs: &[usize],
        bytes: usize,
    ) -> Result {
        let types: Vec<_> = self.parts.iter().map(|part| part.stored).collect();
        let name = format!("{:?}_{}_{}_{}", self.op, inputs.len(), outputs.len(), types.join("_"));
        let source = || self.source(&name, inputs.len(), outputs.len());
        match bytes / (self.alignment() * self.parts.len()) {
            0 => Ok(()),
            // SAFETY: passed on from the caller.
            items => unsafe {
                gpu.run(&name, source, items, &[&[bytes], inputs, outputs].concat())
            },
        }
    }

    fn source(&self, name: &str, inputs: usize, outputs: usize) -> String {
        let mut code = Code::default();
        let operands: Vec<_> = (0..inputs).map(|input| self.load(&mut code, input)).collect();
        let result = self.tree(&mut code, &operands);
        for (index, (&part, value)) in self.parts.iter().zip(&result).enumerate() {
            let (suffix, value) = code.narrow(part, value);
            for output in inputs..inputs + outputs {
                let (address, offset) = (code.address(output), index * self.alignment());
                writeln!(code.text, "st.global.{suffix} [{address}+{offset}], {value};").unwrap();
            }
        }
        let buffers: String =
            (0..inputs + outputs).map(|n| format!(", .param .u64 buffer{n}")).collect();
        let (unit, body) = (self.alignment() * self.parts.len(), code.text);
        format!(
            ".version 7.0
            .target sm_50
            .address_size 64
            .visible .entry {name}(.param .u64 bytes{buffers}) {{
                .reg .pred %done;
                .reg .u32 %threads, %thread, %block;
                .reg .u64 %offset, %step, %end;
                mov.u32 %threads, %ntid.x;
                mov.u32 %thread, %tid.x;
                mov.u32 %block, %ctaid.x;
                mad.lo.u32 %thread, %block, %threads, %thread;
                mul.wide.u32 %offset, %thread, {unit};
                mov.u32 %block, %nctaid.x;
                mul.lo.u32 %threads, %block, %threads;
                mul.wide.u32 %step, %threads, {unit};
                ld.param.u64 %end, [bytes];
            next_element:
                setp.ge.u64 %done, %offset, %end;
                @%done ret;
                {body}
                add.u64 %offset, %offset, %step;
                bra next_element;
            }}"
        )
    }

    fn load(&self, code: &mut Code, buffer: usize) -> Vec<String> {
        let address = code.address(buffer);
        let load = |(index, &part): (usize, &Number)| {
            let (place, Number { stored, working, .. }) = (index * self.alignment(), part);
            let (register, stored) =
                if stored.ends_with("f16") { ("b16", "b16") } else { (working, stored) };
            let value = code.set(register, format!("ld.global.{stored} _, [{address}+{place}]"));
            code.widen(part, value)
        };
        self.parts.iter().enumerate().map(load).collect()
    }

    fn tree(&self, code: &mut Code, operands: &[Vec<String>]) -> Vec<String> {
        if let [only] = operands {
            return only.clone();
        }
        let (left, right) = operands.split_at(operands.len().next_power_of_two() / 2);
        let (left, right) = (self.tree(code, left), self.tree(code, right));
        let combined = match (self.op, &left[..], &right[..]) {
            (Prod, [a, b], [c, d]) => {
                let part = self.parts[0];
                let [ac, bd, ad, bc] =
                    [(a, c), (b, d), (a, d), (b, c)].map(|(x, y)| code.apply(Prod, part, x, y));
                let real = code.set(part.working, format!("sub.rn.{} _, {ac}, {bd}", part.working));
                vec![real, code.apply(Sum, part, &ad, &bc)]
            }
            (Maxloc | Minloc, [value, at], [other, other_at]) => {
                let (number, location) = (self.parts[0].working, self.parts[1].working);
                let order = if self.op == Maxloc { "gt" } else { "lt" };
                let earlier = code.set("pred", format!("setp.lt.{location} _, {other_at}, {at}"));
                let tie = code
                    .set("pred", format!("setp.eq.and.{number} _, {other}, {value}, {earlier}"));
                let wins = code
                    .set("pred", format!("setp.{order}.or.{number} _, {other}, {value}, {tie}"));
                vec![
                    code.choose(number, &wins, other, value),
                    code.choose(location, &wins, other_at, at),
                ]
            }
            (op, ..) => (0..left.len())
                .map(|n| code.apply(op, self.parts[n], &left[n], &right[n]))
                .collect(),
        };
        // The host keeps each partial result in the type itself.
        let round = |(&part, value): (&Number, String)| {
            let (_, narrow) = code.narrow(part, &value);
            code.widen(part, narrow)
        };
        self.parts.iter().zip(combined).map(round).collect()
    }
}

#[derive(Default)]
struct Code {
    text: String,
    registers: usize,
}

impl Code {
    /// Gives a new register the result of `instruction`, in which it is `_`.
    fn set(&mut self, register_type: &str, instruction: String) -> String {
        self.registers += 1;
        let name = format!("%value{}", self.registers);
        let instruction = instruction.replacen('_', &name, 1);
        writeln!(self.text, ".reg .{register_type} {name};\n{instruction};").unwrap();
        name
    }

    /// The address of this thread's element.
    fn address(&mut self, buffer: usize) -> String {
        let start = self.set("u64", format!("ld.param.u64 _, [buffer{buffer}]"));
        self.set("u64", format!("add.u64 _, {start}, %offset"))
    }

    fn choose(&mut self, working: &str, condition: &str, yes: &str, no: &str) -> String {
        self.set(working, format!("selp.{working} _, {yes}, {no}, {condition}"))
    }

    /// Floats are rounded explicitly, which keeps a product and a sum from being fused.
    fn apply(&mut self, op: Builtin, number: Number, left: &str, right: &str) -> String {
        let (working, width) = (number.working, &number.working[1..]);
        let logic = match op {
            Band | Land => "and",
            Bor | Lor => "or",
            _ => "xor",
        };
        let instruction = match op {
            Max | Min => {
                let order = if op == Max { "gt" } else { "lt" };
                let wins = self.set("pred", format!("setp.{order}.{working} _, {right}, {left}"));
                return self.choose(working, &wins, right, left);
            }
            Land | Lor | Lxor => {
                let left = self.set("pred", format!("setp.ne.{working} _, {left}, 0"));
                let truth =
                    self.set("pred", format!("setp.ne.{logic}.{working} _, {right}, 0, {left}"));
                return self.choose(working, &truth, "1", "0");
            }
            Sum if number.is_float() => format!("add.rn.{working}"),
            Sum => format!("add.{working}"),
            Prod if number.is_float() => format!("mul.rn.{working}"),
            Prod => format!("mul.lo.{working}"),
            Band | Bor | Bxor => format!("{logic}.b{width}"),
            Maxloc | Minloc | Replace | NoOp => unreachable!("no reducer applies it to one number"),
        };
        self.set(working, format!("{instruction} _, {left}, {right}"))
    }

    fn widen(&mut self, number: Number, value: String) -> String {
        match number.scalar {
            Scalar::F16 => self.set("f32", format!("cvt.f32.f16 _, {value}")),
            Scalar::Bf16 => {
                let zero = self.set("b16", "mov.b16 _, 0".into());
                self.set("f32", format!("mov.b32 _, {{{zero}, {value}}}"))
            }
            _ => value,
        }
    }

    /// Also gives the type under which to store it. Older GPUs cannot convert to bfloat16.
    fn narrow(&mut self, number: Number, value: &str) -> (&'static str, String) {
        match number.scalar {
            Scalar::F16 => ("b16", self.set("b16", format!("cvt.rn.f16.f32 _, {value}"))),
            Scalar::Bf16 => {
                let bits = self.set("u32", format!("mov.b32 _, {value}"));
                let odd = self.set("u32", format!("bfe.u32 _, {bits}, 16, 1"));
                let bias = self.set("u32", format!("add.u32 _, {odd}, 0x7fff"));
                let rounded = self.set("u32", format!("add.u32 _, {bits}, {bias}"));
                let is_nan = self.set("pred", format!("setp.nan.f32 _, {value}, {value}"));
                let kept = self.choose("u32", &is_nan, &bits, &rounded);
                let top = self.set("u32", format!("shr.u32 _, {kept}, 16"));
                ("b16", self.set("b16", format!("cvt.u16.u32 _, {top}")))
            }
            _ => (number.stored, value.into()),
        }
    }
}

//! A formula fitted to one parameter: each value's shape is known, and only the branches that are
//! taken are left.

use crate::forms::Written;
use crate::formula::{Binary, Fact, Formula, Matrix, Op, Over};
use crate::trace::{Partial, Symbol, evaluate};

/// What a rule knows of a parameter. Its shape is PyTorch's, with a bias as one column.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Role {
    /// Its outputs and its inputs.
    pub shape: [usize; 2],
    /// False for a bias.
    pub is_matrix: bool,
    /// False for a bias and for the last layer.
    pub is_hidden_matrix: bool,
}

/// Rows and columns. `None` for a number, which is the same for all of a parameter's weights.
pub type Shape = Option<[usize; 2]>;

/// In its formula, the operands of an element-wise operation are numbers or have its own shape.
pub struct Plan {
    pub formula: Formula,
    pub shapes: Vec<Shape>,
}

/// An operation whose operands do not fit.
pub struct Misfit {
    pub line: Option<usize>,
    pub problem: String,
}

/// What is known of a value before any tensor is read.
#[derive(Clone, Copy, Default)]
struct Known {
    shape: Shape,
    number: Option<f64>,
    /// Whether that number can be another at another step.
    varies: bool,
    /// The first operation behind it whose operands do not fit.
    misfit: Option<usize>,
}

/// One step of a rule, on one parameter.
pub struct Fitting<'a> {
    written: &'a Written<'a>,
    role: Role,
    states: Vec<Shape>,
    known: Vec<Known>,
}

fn shown(shape: Shape) -> String {
    shape.map_or("one number".into(), |[rows, columns]| format!("{rows}×{columns}"))
}

/// The shape that both stretch to.
fn broadcast(a: Shape, b: Shape) -> Option<Shape> {
    let (Some(a), Some(b)) = (a, b) else { return Some(a.or(b)) };
    let side = |at: usize| (a[at] == b[at] || a[at].min(b[at]) == 1).then(|| a[at].max(b[at]));
    Some(Some([side(0)?, side(1)?]))
}

impl<'a> Fitting<'a> {
    /// Each state starts as a number, and takes the shape of what is assigned to it.
    pub fn new(written: &'a Written<'a>, role: Role) -> Self {
        let count = written.formula.program.inputs - 2 - written.numbers.len();
        let mut own = Self { written, role, states: vec![None; count], known: Vec::new() };
        // Each round that changes anything settles one side of some state.
        for _ in 0..=2 * count {
            own.follow();
            let assigned =
                written.formula.program.outputs[1..=count].iter().map(|&id| own.known[id].shape);
            if assigned.clone().eq(own.states.iter().copied()) {
                return own;
            }
            own.states = assigned.collect();
        }
        own.follow();
        own
    }

    /// Each state's, with a number as one row and column.
    pub fn state_shapes(&self) -> impl Iterator<Item = [usize; 2]> {
        self.states.iter().map(|shape| shape.unwrap_or([1, 1]))
    }

    /// The most numbers that any value has.
    pub fn largest(&self) -> usize {
        let program = &self.written.formula.program;
        let used =
            self.used(&program.outputs, true).into_iter().zip(&self.known).filter(|own| own.0);
        used.filter_map(|(_, known)| known.shape)
            .map(|[rows, columns]| rows.saturating_mul(columns))
            .max()
            .unwrap_or(1)
    }

    fn follow(&mut self) {
        let Written { formula, numbers, .. } = self.written;
        let shapes = [Some(self.role.shape); 2].into_iter().chain(self.states.iter().copied());
        self.known.clear();
        self.known.extend(shapes.map(|shape| Known { shape, ..Known::default() }));
        // The step and the rate come first.
        self.known.extend(numbers.iter().enumerate().map(|(index, &own)| Known {
            number: Some(own),
            varies: index < 2,
            ..Known::default()
        }));
        for (id, op) in formula.program.numbered() {
            let known = self.known_of(id, op);
            self.known.push(known);
        }
    }

    /// The side that a choice takes, if its condition is a number. With `for_good`, only if it takes
    /// that side at every step.
    fn taken(&self, op: Op, for_good: bool) -> Option<usize> {
        let Op::Select([condition, a, b]) = op else { return None };
        let Known { number, varies, .. } = self.known[condition];
        number.filter(|_| !(for_good && varies)).map(|own| if own != 0.0 { a } else { b })
    }

    fn known_of(&self, id: usize, op: Op) -> Known {
        if let Some(side) = self.taken(op, true) {
            return self.known[side];
        }
        let number = match op {
            Op::Fact(Fact::Rows) => Some(self.role.shape[0] as f64),
            Op::Fact(Fact::Columns) => Some(self.role.shape[1] as f64),
            Op::Fact(_) => Some(self.role.is_matrix.into()),
            Op::IsHiddenMatrix => Some(self.role.is_hidden_matrix.into()),
            _ => op.of_numbers(&self.written.formula.scalars, |operand| self.known[operand].number),
        };
        let (mut known, shape) = (Known { number, ..Known::default() }, self.shape_of(op));
        for operand in op.operands().map(|operand| self.known[operand]) {
            (known.varies, known.misfit) =
                (known.varies || operand.varies, known.misfit.or(operand.misfit));
        }
        Known {
            shape: shape.ok().flatten(),
            misfit: known.misfit.or(shape.is_err().then_some(id)),
            ..known
        }
    }

    /// Fails with what the operation needs.
    fn shape_of(&self, op: Op) -> Result<Shape, &'static str> {
        let shape = |id: usize| self.known[id].shape;
        let require = |holds: bool, shape: Shape, need| if holds { Ok(shape) } else { Err(need) };
        match op {
            Op::Total(..) | Op::Matrix(Matrix::Max, _) => Ok(None),
            Op::NewtonSchulz(a, more) => {
                let are_numbers =
                    more.iter().all(|&own| self.known[usize::from(own)].number.is_some());
                require(
                    are_numbers && shape(a).is_some(),
                    shape(a),
                    "orthogonal needs a matrix, and numbers that do not depend on the weights",
                )
            }
            Op::Matrix(function, [a, b]) => match (function, shape(a), shape(b)) {
                (Matrix::Product, Some([rows, inner]), Some([other, columns])) => require(
                    inner == other,
                    Some([rows, columns]),
                    "@ needs as many columns on its left as rows on its right",
                ),
                (Matrix::Product, a, b) => Ok(a.or(b)),
                (Matrix::Transpose, a, _) => Ok(a.map(|[rows, columns]| [columns, rows])),
                (Matrix::RowMean, a, _) => Ok(a.map(|[rows, _]| [rows, 1])),
                (Matrix::ColumnMean, a, _) => Ok(a.map(|[_, columns]| [1, columns])),
                (Matrix::Qr, a, _) => require(
                    a.is_some(),
                    a.map(|[rows, columns]| [rows, rows.min(columns)]),
                    "qr needs a matrix",
                ),
                (Matrix::SortColumns, a, by) => require(
                    a.is_some() && a.map(|own| [1, own[1]]) == by,
                    a,
                    "sorting needs a matrix, and one number for each row or column that it sorts",
                ),
                (Matrix::Power, ..) if self.known[b].number.is_none() => {
                    Err("the power in matrix_power must not depend on the weights")
                }
                (_, a, _) => require(
                    a.is_some_and(|[rows, columns]| rows == columns),
                    a,
                    "eigenvectors and matrix_power need a square matrix",
                ),
            },
            _ => op
                .operands()
                .map(shape)
                .try_fold(None, broadcast)
                .ok_or("only equal sides, or a side of 1, can be combined"),
        }
    }

    /// Fails if shapes do not fit, in any branch that some step can take.
    pub fn check(&self) -> Result<(), Misfit> {
        let program = &self.written.formula.program;
        let line = |id: usize| self.written.lines.get(id.checked_sub(program.inputs)?).copied();
        if let Some(id) = program.outputs.iter().filter_map(|&id| self.known[id].misfit).min() {
            let op = program.ops[id - program.inputs];
            let mut operands =
                Vec::from_iter(op.operands().take(if matches!(op, Op::NewtonSchulz(..)) {
                    1
                } else {
                    3
                }));
            operands.dedup_by(|a, b| a == b && !matches!(op, Op::Matrix(Matrix::Product, _)));
            operands.retain(|&own| !matches!(op, Op::Select(_)) || self.known[own].shape.is_some());
            let shapes =
                Vec::from_iter(operands.into_iter().map(|own| shown(self.known[own].shape)))
                    .join(" and ");
            return Err(Misfit {
                line: line(id),
                problem: format!(
                    "it has {shapes}, but {}",
                    self.shape_of(op).err().unwrap_or_default()
                ),
            });
        }
        let wanted = [Some(self.role.shape)].into_iter().chain(self.states.iter().copied());
        for ((&id, wanted), index) in program.outputs.iter().zip(wanted).zip(0..) {
            if let found @ Some(_) = self.known[id].shape
                && found != wanted
            {
                let what = if index == 0 { "w" } else { "a state" };
                return Err(Misfit {
                    line: line(id),
                    problem: format!(
                        "{what} is {}, but it is given {}",
                        shown(wanted),
                        shown(found)
                    ),
                });
            }
        }
        Ok(())
    }

    /// Which values `wanted` need, at this step or `at_any_step`.
    fn used(&self, wanted: &[usize], at_any_step: bool) -> Vec<bool> {
        let mut used = vec![false; self.known.len()];
        wanted.iter().for_each(|&id| used[id] = true);
        for (id, op) in self.written.formula.program.numbered().rev() {
            // Every parameter has its part in a sum over the model, whether it reads that or not.
            used[id] |= matches!(op, Op::Total(Over::ModelSum, _));
            match self.taken(op, at_any_step) {
                _ if !used[id] || self.known[id].number.is_some() => {}
                Some(side) => used[side] = true,
                None => op.operands().for_each(|operand| used[operand] = true),
            }
        }
        used
    }

    /// For the weight and the states, or else for the values that are watched. It must have passed [`check`](Self::check).
    pub fn plan(&self, watched: bool) -> Plan {
        let (source, inputs) = (&self.written.formula, 2 + self.states.len());
        let (updated, others) = source.program.outputs.split_at(inputs - 1);
        let used = self.used(if watched { others } else { updated }, false);
        let mut shapes = Vec::from_iter(self.known[..inputs].iter().map(|own| own.shape));
        let formula = Formula::trace(inputs, |input| {
            let mut tape =
                Tape { like: input(0), shapes: &mut shapes, whole: Some(self.role.shape) };
            let mut values = Vec::with_capacity(self.known.len());
            for (id, known) in self.known.iter().enumerate() {
                let op =
                    id.checked_sub(source.program.inputs).map(|index| source.program.ops[index]);
                values.push(match (known.number, op) {
                    (Some(number), _) => Partial::Fixed(number),
                    (None, None) => Partial::Elements(input(id)),
                    _ if !used[id] => Partial::Fixed(f64::NAN),
                    (None, Some(op)) => match self.taken(op, false) {
                        Some(side) => tape.spread(values[side], known.shape),
                        None => tape.record(op, known.shape, &values),
                    },
                });
            }
            if watched {
                return others.iter().map(|&id| tape.symbol(values[id])).collect();
            }
            let outputs = updated.iter().zip(&self.known[1..]).map(|(&id, old)| {
                let value = tape.spread(values[id], old.shape);
                tape.symbol(value)
            });
            outputs.collect()
        });
        Plan { formula, shapes }
    }
}

/// A plan while it is recorded.
struct Tape<'a, 'b> {
    like: Symbol<'a>,
    shapes: &'b mut Vec<Shape>,
    /// The parameter's.
    whole: Shape,
}

impl<'a> Tape<'a, '_> {
    fn shape(&self, value: Partial) -> Shape {
        if let Partial::Elements(symbol) = value { self.shapes[symbol.id] } else { None }
    }

    fn symbol(&mut self, value: Partial<'a>) -> Symbol<'a> {
        let symbol = value.symbol(self.like);
        self.shapes.resize(self.shapes.len().max(symbol.id + 1), None);
        symbol
    }

    fn spread(&mut self, value: Partial<'a>, shape: Shape) -> Partial<'a> {
        if self.shape(value) == shape {
            return value;
        }
        let own = self.symbol(value);
        self.shapes.push(shape);
        Partial::Elements(own.record(Op::Matrix(Matrix::Spread, [own.id; 2])))
    }

    fn record(&mut self, op: Op, shape: Shape, values: &[Partial<'a>]) -> Partial<'a> {
        let is_number = |id: usize| self.shape(values[id]).is_none();
        let op = match op {
            Op::Matrix(Matrix::Product, [a, b]) if is_number(a) || is_number(b) => {
                Op::Binary(Binary::Mul, a, b)
            }
            Op::Matrix(_, [a, _]) if is_number(a) => return values[a],
            _ => op,
        };
        let mut operands = Vec::with_capacity(6);
        let op = op.renumbered(|operand| {
            let (value, own) = (values[operand], self.shape(values[operand]));
            operands.push(match op {
                Op::Total(..) => self.spread(value, own.or(self.whole)),
                Op::Matrix(..) | Op::NewtonSchulz(..) => value,
                _ => self.spread(value, own.and(shape)),
            });
            operands.len() - 1
        });
        let result = evaluate(op, &[], &operands, self.like);
        for own in self.like.ops_from(self.shapes.len()) {
            let widest = own.operands().find_map(|operand| self.shapes[operand]);
            self.shapes.push(if matches!(own, Op::Unary(..) | Op::Binary(..) | Op::Select(_)) {
                widest
            } else {
                shape.filter(|_| widest.is_some())
            });
        }
        // A power of 0 is a number, whatever its base.
        self.spread(result, shape)
    }
}

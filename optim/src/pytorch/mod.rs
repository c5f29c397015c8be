//! A rule as Python: one `torch.optim.Optimizer`, written line by line from the rule's text.

mod expression;
mod names;

use crate::formula::{Fact, Op, Over};
use crate::key::Given;
use crate::notation::Expression;
use crate::rule_file::{RuleFile, Statement};
use crate::text::short;
use expression::{Kind, Writer};
use std::collections::BTreeMap;

/// Functions that a module gets if its rule calls them.
const HELPERS: &str = include_str!("helpers.py");
const STEP: &str = "    @torch.no_grad()
    def step(self, closure=None):
        loss = None
        if closure is not None:
            with torch.enable_grad():
                loss = closure()";

/// Users' text, fit for a comment or a docstring.
fn as_text(text: &str) -> String {
    text.chars().map(|own| if own.is_control() { ' ' } else { own }).collect()
}

fn indented(lines: &[String], depth: usize) -> impl Iterator<Item = String> {
    lines
        .iter()
        .map(move |line| if line.is_empty() { String::new() } else { " ".repeat(4 * depth) + line })
}

/// `name` is the rule's, or its file's.
pub fn module(name: &str, rule: &RuleFile) -> String {
    let (parsed, ops) = (&rule.parsed, &rule.parsed.source.program.ops);
    let mut writer = Writer::new(rule);
    let update = update(&mut writer, rule);
    let (has_roles, sums_model) = (
        ops.contains(&Op::IsHiddenMatrix),
        ops.iter().any(|op| matches!(op, Op::Total(Over::ModelSum, _))),
    );

    let mut about = Vec::from_iter(
        parsed.heading.iter().filter(|line| !line.is_empty()).map(|line| as_text(line)),
    );
    if about.is_empty() {
        about.push(format!("The rule {}.", as_text(name)));
    }
    if has_roles {
        about.extend([
            "",
            "Every matrix but the last one given counts as a hidden layer's. To choose, give a group",
            "hidden=True or hidden=False. Embeddings and the last layer should not be hidden.",
        ].map(String::from));
    }
    let about = about.join("\n").replace('\\', "\\\\").replace('"', "\\\"");
    let mut class = Vec::from_iter(
        format!("\"\"\"{about}{}\"\"\"", if about.contains('\n') { "\n" } else { "" })
            .lines()
            .map(String::from),
    );
    class.push(String::new());
    class.extend(constructor(&writer, rule));
    if rule.reads(Fact::BaseLr) {
        class.extend(
            [
                "",
                "def add_param_group(self, param_group):",
                "    super().add_param_group(param_group)",
                "    param_group.setdefault(\"base_lr\", param_group[\"lr\"])",
            ]
            .map(String::from),
        );
    }

    let mut step = Vec::new();
    let call = format!("self._update(p, group{})", if has_roles { ", p is last" } else { "" });
    if has_roles {
        step.push("matrices = [p for group in self.param_groups for p in group[\"params\"] if p.ndim > 1]".into());
        step.push("last = matrices[-1] if matrices else None".into());
    }
    let each =
        ["for group in self.param_groups", "for p in group[\"params\"]", "if p.grad is not None"];
    if sums_model {
        step.extend(["# Each update stops at a sum over the model, yields its part, and is sent the whole.", "updates = ["].map(String::from));
        step.extend([&*call].iter().chain(&each).map(|line| format!("    {line}")));
        step.extend(["]", "total = None", "while parts := [part for update in updates if (part := update.send(total)) is not None]:", "    total = sum(part.to(parts[0].device) for part in parts)"].map(String::from));
    } else {
        step.extend(
            each.iter().zip(0..).map(|(line, depth)| format!("{}{line}:", "    ".repeat(depth))),
        );
        step.push(format!("            {call}"));
    }
    step.push("return loss".into());

    let mut lines = vec![format!(
        "class {}(torch.optim.Optimizer):",
        names::class(name, parsed.heading.first())
    )];
    lines.extend(indented(&class, 1).chain([String::new(), STEP.into()]).chain(indented(&step, 2)));
    lines.extend(indented(&scored(&mut writer, rule), 1));
    lines.extend([
        String::new(),
        format!("    def _update(self, p, group{}):", if has_roles { ", is_last" } else { "" }),
    ]);
    lines.extend(indented(&update, 2).chain(sums_model.then(|| "        yield None".into())));
    let class = lines.join("\n");
    let is_called = |helper: &&str| {
        helper
            .strip_prefix("def ")
            .and_then(|own| own.split_once('('))
            .is_some_and(|(name, _)| class.contains(&format!("{name}(")))
    };
    let helpers = HELPERS.trim_end().split("\n\n\n").filter(is_called);
    Vec::from_iter(["import torch", &class].into_iter().chain(helpers)).join("\n\n\n") + "\n"
}

fn constructor(writer: &Writer, rule: &RuleFile) -> Vec<String> {
    let mut keys = Vec::from_iter(rule.settings.iter().map(|own| {
        let default = match own.value {
            Given::Number(own) => short(own),
            Given::Flag(flag) => if flag { "True" } else { "False" }.into(),
            Given::Word(word) => format!("\"{word}\""),
            Given::None => "None".into(),
        };
        (writer.names.of(&own.name), format!("={default}"))
    }));
    keys.extend(rule.reads(Fact::Steps).then(|| ("steps".into(), String::new())));
    let mut arguments = vec!["self".into(), "params".into()];
    arguments.extend(keys.iter().map(|(name, default)| {
        format!("{}{name}{default}", if default.is_empty() { "*, " } else { "" })
    }));
    let defaults = Vec::from_iter(keys.iter().map(|(name, _)| format!("\"{name}\": {name}")));
    let body = [
        wrapped("defaults = {", &defaults, "}", 2),
        vec!["super().__init__(params, defaults)".into()],
    ]
    .concat();
    wrapped("def __init__(", &arguments, "):", 1).into_iter().chain(indented(&body, 1)).collect()
}

/// On one line if that fits at this `depth`, and else one to a line.
fn wrapped(start: &str, items: &[String], end: &str, depth: usize) -> Vec<String> {
    let line = format!("{start}{}{end}", items.join(", "));
    if 4 * depth + line.chars().count() <= 100 {
        return vec![line];
    }
    [start.into()]
        .into_iter()
        .chain(items.iter().map(|item| format!("    {item},")))
        .chain([end.into()])
        .collect()
}

/// The lines that give the names in `code` their values.
fn preamble(writer: &Writer, rule: &RuleFile, code: &[String]) -> Vec<String> {
    let words = Vec::from_iter(
        code.iter()
            .flat_map(|line| line.split('#').take(1))
            .flat_map(|line| line.split(|own: char| !own.is_alphanumeric() && own != '_')),
    );
    let from = |source: &str, name: &String| {
        (writer.names.of(name), format!("{source}[\"{}\"]", writer.names.of(name)))
    };
    let view = |tensor: &str| {
        if writer.has_shapes {
            format!("{tensor}.reshape(len(p) if p.ndim else 1, -1)")
        } else {
            tensor.into()
        }
    };
    let given = [
        ("t", "state[\"step\"]".into()),
        ("w", view("p")),
        ("g", view("p.grad")),
        ("steps", "group[\"steps\"]".into()),
        ("schedule", "group[\"lr\"] / group[\"base_lr\"] if group[\"base_lr\"] else 1.0".into()),
        ("rows", "w.shape[0]".into()),
        ("columns", "w.shape[1]".into()),
        ("matrix", "p.ndim > 1".into()),
        ("hidden_matrix", "p.ndim > 1 and group.get(\"hidden\", not is_last)".into()),
    ];
    let given = given
        .into_iter()
        .filter(|(name, _)| ["t", "w", "g"].contains(name) || writer.given.contains(name));
    let all = rule
        .settings
        .iter()
        .map(|own| from("group", &own.name))
        .chain(rule.parsed.states.iter().map(|own| from("state", own)));
    let all = given.map(|(name, value)| (name.to_owned(), value)).chain(all);
    all.filter(|(name, _)| name == "w" || words.contains(&&**name))
        .map(|(name, value)| format!("{name} = {value}"))
        .collect()
}

/// The body of `_update`.
fn update(writer: &mut Writer, rule: &RuleFile) -> Vec<String> {
    let mut code = block(writer, rule, &rule.parsed.body);
    let states = Vec::from_iter(rule.parsed.states.iter().map(|name| {
        let own = writer.names.of(name);
        format!("{own}={own}{}", if writer.shared.contains(name) { ".clone()" } else { "" })
    }));
    code.push(String::new());
    code.extend(
        (!states.is_empty())
            .then(|| wrapped("state.update(", &states, ")", 2))
            .into_iter()
            .flatten(),
    );
    let weight = writer.names.of("w");
    code.push(match (writer.has_shapes, writer.kinds["w"]) {
        (false, _) => format!("p.copy_({weight})"),
        (true, Kind::Matrix) => format!("p.copy_({weight}.reshape(p.shape))"),
        _ => format!("p.copy_({weight}.reshape(p.shape) if {weight}.ndim else {weight})"),
    });
    let mut lines = vec!["state = self.state[p]".into(), "if not state:".into()];
    lines.extend(
        (!states.is_empty())
            .then(|| "    # A state is 0 until its first value gives it a shape.".into()),
    );
    let zeros =
        rule.parsed.states.iter().map(|name| format!("{}=p.new_zeros(())", writer.names.of(name)));
    lines.extend(indented(
        &wrapped(
            "state.update(",
            &Vec::from_iter(["step=0".into()].into_iter().chain(zeros)),
            ")",
            3,
        ),
        1,
    ));
    lines.push("state[\"step\"] += 1".into());
    [lines, preamble(writer, rule, &code), vec![String::new()], code].concat()
}

/// For schedule-free, whose equations end with the weights to score.
fn scored(writer: &mut Writer, rule: &RuleFile) -> Vec<String> {
    let Some(value) = rule.parsed.body.iter().find_map(|own| scored_value(rule, own)) else {
        return Vec::new();
    };
    let code = [format!("values.append({})", writer.write(value).text)];
    let head = [
        "",
        "@torch.no_grad()",
        "def scored(self):",
        "    \"\"\"The weights to evaluate and to save, in the order of the parameters.\"\"\"",
        "    values = []",
        "    for group in self.param_groups:",
        "        for p in group[\"params\"]:",
        "            state = self.state[p]",
        "            if not state:",
        "                values.append(p.clone())",
        "                continue",
    ];
    let body = [preamble(writer, rule, &code), code.into()].concat();
    head.map(String::from)
        .into_iter()
        .chain(indented(&body, 3))
        .chain(["    return values".into()])
        .collect()
}

fn scored_value<'a>(rule: &RuleFile, statement: &'a Statement) -> Option<&'a Expression> {
    match statement {
        Statement::Assignment { name, value, .. }
            if name == "scored" && rule.parsed.is_equations =>
        {
            Some(value)
        }
        _ => None,
    }
}

fn block(writer: &mut Writer, rule: &RuleFile, statements: &[Statement]) -> Vec<String> {
    let noted = |code: String, comment: &str| {
        if comment.is_empty() { code } else { format!("{code}  # {}", as_text(comment)) }
    };
    let mut lines: Vec<String> = Vec::new();
    for statement in statements.iter().filter(|own| scored_value(rule, own).is_none()) {
        match statement {
            Statement::Watch => {}
            Statement::Comment(text) if text.is_empty() => {
                lines.extend(lines.last().is_some_and(|last| !last.is_empty()).then(String::new))
            }
            Statement::Comment(text) => lines.push(format!("# {}", as_text(text))),
            // Never in place, since a name may hold the parameter or its gradient.
            Statement::Assignment { name, sign, value, comment } => {
                let whole = sign.map(|sign| {
                    Expression::Infix(sign, [Expression::Name(name.clone()), value.clone()].into())
                });
                lines.push(noted(writer.assign(name, whole.as_ref().unwrap_or(value)), comment));
            }
            Statement::If { condition, comment, sides } => {
                lines.push(noted(format!("if {}:", writer.condition(condition).text), comment));
                let [first, second] = branches(writer, rule, sides);
                let is_idle = |side: &[String]| {
                    side.iter().all(|line| line.is_empty() || line.starts_with('#'))
                };
                lines.extend(indented(&first, 1).chain(is_idle(&first).then(|| "    pass".into())));
                let is_one_if = |at: usize, line: &String| {
                    if at == 0 {
                        line.starts_with("if ")
                    } else {
                        line.is_empty()
                            || line.starts_with(' ')
                            || line.starts_with("elif ")
                            || line == "else:"
                    }
                };
                if is_idle(&second) {
                    continue;
                } else if second.iter().enumerate().all(|(at, line)| is_one_if(at, line)) {
                    lines.extend(
                        [format!("el{}", second[0])].into_iter().chain(second[1..].iter().cloned()),
                    );
                } else {
                    lines.extend(["else:".into()].into_iter().chain(indented(&second, 1)));
                }
            }
        }
    }
    lines.pop_if(|last| last.is_empty());
    lines
}

/// Both sides of an `if`. A name that is a tensor after one side becomes one on the other too.
fn branches(writer: &mut Writer, rule: &RuleFile, sides: &[Vec<Statement>; 2]) -> [Vec<String>; 2] {
    let before = writer.kinds.clone();
    let mut written = sides.each_ref().map(|side| {
        writer.kinds = before.clone();
        (block(writer, rule, side), writer.kinds.clone())
    });
    let both = written[0]
        .1
        .iter()
        .filter_map(|(name, &first)| Some((name.clone(), [first, *written[1].1.get(name)?])));
    writer.kinds = BTreeMap::new();
    for (name, kinds) in Vec::from_iter(both) {
        for ((lines, _), _) in written
            .iter_mut()
            .zip(kinds)
            .filter(|(_, own)| *own == Kind::Number && kinds[0] != kinds[1])
        {
            lines.push(format!("{0} = p.new_tensor({0})", writer.names.of(&name)));
        }
        writer.kinds.insert(name, if kinds[0] == kinds[1] { kinds[0] } else { Kind::Tensor });
    }
    written.map(|(lines, _)| lines)
}

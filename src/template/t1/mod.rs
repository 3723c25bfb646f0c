//! Kernel Tuner's T1 description of a kernel, which becomes the `//!` lines that say the same.

mod python;

use serde::Deserialize;
use serde_json::Value;

use super::element::Element;
use super::native;
use super::scan::{self, Language};
use python::Scope;

type Result<T> = std::result::Result<T, String>;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Description {
    configuration_space: Space,
    kernel_specification: Kernel,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Space {
    tuning_parameters: Vec<Parameter>,
    #[serde(default)]
    conditions: Vec<Condition>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Parameter {
    name: String,
    values: Value,
    #[serde(default)]
    default: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Condition {
    expression: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Kernel {
    language: String,
    compiler_options: Vec<String>,
    kernel_name: String,
    kernel_file: String,
    global_size_type: String,
    global_size: Value,
    local_size: Value,
    problem_size: Value,
    grid_div_x: Vec<Value>,
    grid_div_y: Vec<Value>,
    grid_div_z: Vec<Value>,
    shared_memory: Value,
    arguments: Vec<Argument>,
    reference_arguments: Vec<Argument>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Argument {
    name: String,
    target_name: String,
    r#type: String,
    memory_type: String,
    mem_type: String,
    size: Value,
    fill_type: String,
    fill_value: Value,
    data_source: String,
}

pub fn is_one(text: &str) -> bool {
    text.trim_start().starts_with('{') && text.contains("\"KernelSpecification\"")
}

impl Description {
    pub fn read(text: &str) -> Result<Description> {
        let description: Description = serde_json::from_str(text).map_err(|error| error.to_string())?;
        let Kernel { language, kernel_name, kernel_file, .. } = &description.kernel_specification;
        if !["CUDA", "C"].contains(&language.as_str()) {
            return Err(format!("its `Language` is `{language}`, and only CUDA and C can be tuned"));
        }
        if kernel_name.is_empty() || kernel_file.is_empty() {
            return Err("it needs a `KernelName` and a `KernelFile`".into());
        }
        Ok(description)
    }

    pub fn kernel_file(&self) -> &str {
        &self.kernel_specification.kernel_file
    }

    /// The kernel's source with the lines after it, so that its own keep their numbers.
    pub fn template(&self, source: &str) -> Result<String> {
        let (kernel, (language, tokens)) = (&self.kernel_specification, scan::tokens(source));
        let (mut scope, mut lines) = (Scope::default(), Vec::new());
        let functions = native::functions(language, &tokens);
        let function = functions.iter().find(|function| function.name.text == kernel.kernel_name);
        let entry = function.ok_or(format!("its kernel has no function `{}`", kernel.kernel_name))?.entry();

        for Parameter { name, values, default } in &self.configuration_space.tuning_parameters {
            let (mut values, default) = (scope.list(values)?, scope.list(default).unwrap_or_default());
            // The first is the default.
            values.sort_by_key(|value| !default.contains(value));
            lines.push(format!("tune {name} = {}", values.join(", ")));
            scope.parameters.insert(name.clone(), values);
        }
        let options = kernel.compiler_options.iter().filter_map(|option| option.strip_prefix("-D"));
        // Kernel Tuner defines these for every kernel.
        let implied =
            ["kernel_tuner", "block_size_y", "block_size_z"].into_iter().filter(|name| source.contains(name));
        for (name, value) in
            options.chain(implied).map(|macro_| macro_.split_once('=').unwrap_or((macro_, "1")))
        {
            if !scope.parameters.contains_key(name) {
                lines.push(format!("tune {name} = {value}"));
                scope.parameters.insert(name.into(), vec![value.into()]);
            }
        }
        scope.problem_size =
            if kernel.problem_size.is_null() { Vec::new() } else { scope.list(&kernel.problem_size)? };
        for Condition { expression } in &self.configuration_space.conditions {
            lines.push(format!("require {}", scope.formula(expression)?));
        }
        lines.extend(kernel.buffers(&Vec::from_iter(entry.parameters.iter().map(|own| &*own.name)), &scope)?);
        lines.push(format!("entry {}", entry.name));
        if language == Language::Cuda {
            lines.extend(kernel.launch(&scope)?);
        }
        if let Some(line) = lines.iter().find(|line| line.contains(char::is_control)) {
            return Err(format!("a name has a control character, in {line:?}"));
        }
        Ok(lines.iter().fold(format!("{}\n\n", source.trim_end()), |text, line| text + "//! " + line + "\n"))
    }
}

impl Kernel {
    /// Arguments go by their order, since their names need not be the source's.
    fn buffers(&self, parameters: &[&str], scope: &Scope) -> Result<Vec<String>> {
        let (symbols, passed): (Vec<_>, Vec<_>) =
            self.arguments.iter().partition(|own| own.memory_type == "Symbol");
        if passed.len() != parameters.len() {
            let (name, wanted) = (&self.kernel_name, parameters.join(", "));
            return Err(format!("it has {} `Arguments`, and `{name}` takes [{wanted}]", passed.len()));
        }
        let symbols = symbols.into_iter().map(|own| (own, own.name.as_str()));
        let mut lines = Vec::new();
        for (argument, name) in passed.into_iter().zip(parameters.iter().copied()).chain(symbols) {
            lines.push(format!("buffer {name} = {}", argument.contents(scope)?));
            if argument.mem_type == "Constant" && argument.name != name {
                lines.push(format!("buffer {} = {name}", argument.name));
            }
            for reference in self.reference_arguments.iter().filter(|own| own.target_name == argument.name) {
                let Argument { r#type, size, memory_type, .. } = argument.clone();
                let expected = Argument { r#type, size, memory_type, ..reference.clone() };
                lines.push(format!("expect {name} = {}", expected.contents(scope)?));
            }
        }
        Ok(lines)
    }

    /// Kernel Tuner divides a `ProblemSize`, and ignores the `GlobalSize` beside it.
    fn launch(&self, scope: &Scope) -> Result<Vec<String>> {
        let or_one = |size: &Value| if size.is_null() { Ok("1".into()) } else { scope.formula(size) };
        let (mut grid, mut block) = (Vec::new(), Vec::new());
        let axes = [("X", &self.grid_div_x), ("Y", &self.grid_div_y), ("Z", &self.grid_div_z)];
        for (at, (axis, divisors)) in axes.into_iter().enumerate() {
            let (global, local) = (or_one(&self.global_size[axis]), or_one(&self.local_size[axis])?);
            let divisors =
                divisors.iter().map(|divisor| scope.formula(divisor)).collect::<Result<Vec<_>>>()?;
            let divisor = if divisors.is_empty() { local.clone() } else { divisors.join(" * ") };
            grid.push(match scope.problem_size.get(at) {
                Some(size) => format!("({size} - 1) / ({divisor}) + 1"),
                None if !scope.problem_size.is_empty() => "1".into(),
                None if self.global_size_type == "OpenCL" => format!("({} - 1) / {local} + 1", global?),
                None => global?,
            });
            block.push(local);
        }
        let shared =
            if self.shared_memory.is_null() { "0".into() } else { scope.formula(&self.shared_memory)? };
        Ok(vec![
            format!("dispatch {}", grid.join(", ")),
            format!("block {}", block.join(", ")),
            format!("shared {shared}"),
        ])
    }
}

impl Argument {
    fn contents(&self, scope: &Scope) -> Result<String> {
        let Argument { name, r#type: ty, fill_type, fill_value, data_source, .. } = self;
        let (element, lanes) =
            element(ty).ok_or(format!("the argument `{name}` has the unknown type `{ty}`"))?;
        let element_name = element.name();
        if self.memory_type == "Scalar" {
            return Ok(format!("{element_name}[{lanes}]({})", scope.formula(fill_value)?));
        }
        let size = scope.constant(&self.size).map_err(|cause| format!("the `Size` of `{name}`: {cause}"))?;
        let fill = match fill_type.as_str() {
            "Constant" => format!("({})", scope.formula(fill_value)?),
            // They may well be indices.
            "Random" if element.is_integer() => {
                format!("(0..{})", fill_value.as_f64().unwrap_or(0.0).max(2.0).floor())
            }
            "Random" => String::new(),
            "BinaryRaw" => format!("(\"{data_source}\")"),
            _ => {
                return Err(format!(
                    "the `FillType` of `{name}` is `{fill_type}`, and not Constant, Random or BinaryRaw"
                ));
            }
        };
        Ok(format!("{element_name}[{}]{fill}", size * f64::from(lanes)))
    }
}

/// With how many of them it holds, as `float4` does.
fn element(ty: &str) -> Option<(Element, u32)> {
    let (kind, number) = ty.split_at(ty.find(|letter: char| letter.is_ascii_digit()).unwrap_or(ty.len()));
    let lanes = number.parse().unwrap_or(1);
    match kind {
        "half" => Some((Element::F16, lanes)),
        "float" => Some((Element::F32, lanes)),
        "double" => Some((Element::F64, lanes)),
        "bool" => Some((Element::named("u8")?, 1)),
        "int" | "uint" => {
            Some((Element::named(&format!("{}{}", &kind[..1], number.parse().unwrap_or(32)))?, 1))
        }
        _ => None,
    }
}

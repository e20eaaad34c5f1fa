//! Writes one `tensor!` call site for each distinct mode, type and einsum of the race.
//!
//! `RACE_SITES` names a file with a mode and a table row on each line. Without it there is one
//! case in every mode, which is enough to check that the generated code compiles.

use std::{collections::BTreeMap, env, fs, path::Path};

use tensorops_harness::Case;

const MODES: [&str; 9] =
    ["assign", "fresh", "accumulate", "conj", "mixed", "sum", "avx2", "gradient", "avx2-gradient"];

fn main() {
    println!("cargo::rerun-if-env-changed=RACE_SITES");
    let requests = match env::var("RACE_SITES") {
        Ok(path) => {
            println!("cargo::rerun-if-changed={path}");
            fs::read_to_string(path).expect("RACE_SITES names a text file")
        }
        Err(_) => {
            MODES.map(|mode| format!("{mode}\tgemv\tc64\tij,j->i\ti=3,j=3\t0*1\t72\n")).concat()
        }
    };
    // Modes that differ only in the operands' layout share a site.
    let mut sites: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for request in requests.lines() {
        let (mode, row) = request.split_once('\t').expect("a mode and a row");
        let case = Case::from_row(row);
        let pattern = format!("{:?}", (mode, &case.dtype, &case.einsum));
        let patterns = sites.entry(site(mode, &case)).or_default();
        if !patterns.contains(&pattern) {
            patterns.push(pattern);
        }
    }
    let (mut functions, mut arms) = (String::new(), String::new());
    for (number, (body, patterns)) in sites.iter().enumerate() {
        functions +=
            &format!("fn site{number}(mode: &str, case: &Case) -> Box<dyn Call> {{\n{body}}}\n");
        arms += &format!("{} => Some(site{number}),\n", patterns.join(" | "));
    }
    let code = format!(
        "{functions}
        pub fn find(mode: &str, case: &Case) -> Option<Site> {{
            match (mode, &*case.dtype, &*case.einsum) {{\n{arms} _ => None }}
        }}"
    );
    let directory = env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR");
    fs::write(Path::new(&directory).join("sites.rs"), code).expect("OUT_DIR is writable");
}

/// The body of a function that makes the operands and returns the call.
fn site(mode: &str, case: &Case) -> String {
    let (element, real) = match &*case.dtype {
        "c32" => ("Complex32", "f32"),
        "c64" => ("Complex64", "f64"),
        real => (real, real),
    };
    let count = case.inputs.len();
    let (mut code, mut attributes) = (String::new(), declared_sums(case));
    if mode.starts_with("avx2") {
        code += "let mut context = Context::pooled().with_kernel(Kernel::Avx2);\n";
        attributes += "#[with(&mut context)] ";
    }
    let mode = mode.trim_start_matches("avx2-");
    for number in 0..if mode == "sum" { 2 * count } else { count } {
        let element = if mode == "mixed" && number == 0 { real } else { element };
        let rank = dimension(&case.inputs[number % count]);
        let array = format!("operand::<{element}, {rank}>(mode, case, {number})");
        code += &match mode {
            "gradient" => format!("let x{number} = tensorops_ad::Var::new({array});\n"),
            _ => format!("let x{number} = {array};\n"),
        };
    }
    code += &format!("let y = target::<{element}, {}>(case);\n", dimension(&case.output));

    let open = brackets(&case.output);
    let term = product(case, 0, mode == "conj");
    let statement = match mode {
        "fresh" => format!("*y = tensor!({attributes}{open} := {term})"),
        "accumulate" => format!("tensor!({attributes}y{open} += {term})"),
        "sum" => {
            format!("tensor!({attributes}y{open} = {term} - 0.5 * {})", product(case, count, false))
        }
        "gradient" => {
            let leaves: Vec<_> = (0..count).map(|number| format!("&x{number}")).collect();
            let visits =
                leaves.iter().map(|leaf| format!("visit(gradients.wrt({leaf}).into_dyn());"));
            return format!(
                "{code}let y = tensorops_ad::Var::constant(y);
                visiting(move |visit| {{
                    let value = tensor!({attributes}{open} := {term});
                    let gradients = value.pullback(&y);
                    visit(value.value().into_dyn());
                    {}
                }})\n",
                visits.collect::<String>()
            );
        }
        _ => format!("tensor!({attributes}y{open} = {term})"),
    };
    format!("{code}writing(y, move |y| {{ {statement}; }})\n")
}

/// The operands from number `first` on, multiplied.
fn product(case: &Case, first: usize, conjugate_first: bool) -> String {
    let factors = (first..).zip(&case.inputs);
    let mut factors: Vec<_> =
        factors.map(|(k, labels)| format!("x{k}{}", brackets(labels))).collect();
    if conjugate_first {
        factors[0] = format!("conj({})", factors[0]);
    }
    factors.join(" * ")
}

/// The attribute for summed labels that do not occur exactly twice.
fn declared_sums(case: &Case) -> String {
    let all = case.inputs.concat();
    let unpaired = |label: &char| !case.output.contains(*label) && all.matches(*label).count() != 2;
    let mut labels: Vec<char> = all.chars().filter(unpaired).collect();
    labels.sort_unstable();
    labels.dedup();
    if labels.is_empty() {
        return String::new();
    }
    format!("#[sum({})] ", commas(&String::from_iter(labels)))
}

fn commas(labels: &str) -> String {
    labels.chars().map(String::from).collect::<Vec<_>>().join(",")
}

fn brackets(labels: &str) -> String {
    format!("[{}]", commas(labels))
}

fn dimension(labels: &str) -> String {
    match labels.len() {
        rank @ ..=6 => format!("Ix{rank}"),
        _ => "IxDyn".into(),
    }
}

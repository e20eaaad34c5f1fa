//! Seeded damage to valid notation must give an error or valid Rust, and never a panic or a hang.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::quote;

use crate::expand::{OnError, invocation};
use crate::source::{contents, stream};

const SEEDS: [&str; 10] = [
    "c[a,b] += 2.0 * conj(x[b,a]) - y[a;k] * z[k,b] / 3",
    "#[sum(k)] #[order(k)] t[a,'b] := u[a,k] * (v['b,k] + -w[k,'b]) * w[m,k] * v[m,l] * x[l]",
    "env[n + 1][..] := env[n][-1,1] * (m.t()[1,2] * self.b[2,-2])",
    "#[with(&mut context)] self.c[(i,j),k] = { w[0] } * self.c[i,j] * x[k] / (y[i] * y[i] + 1)",
    "t[i] := (1 - s / 2) * x[i] / n as f64; t[i] -= t[i]; conj(t[i]) * t[i]",
    "[i,i] := <T>::new::<Vec<u8>>(&a)?[i] * array![1, 2][i] / z[] * *p",
    "*out[i] := x.0.1[i] * (a[j,j] - (b[j] * b[j]))",
    "#[sum(k)] [i] := w[k] * (x[i,k] - m[i]) / conj(y[k] - 1) / z[i,k]",
    "(&mut c.row(0))[i] = a[i] * b[j] * c[j] / (e[i] + e[j])",
    "(&mut c)[] = ::m::f(c)[k,k]",
];

const STRAYS: &str = "i k -1 0 2.5 1e999 2im 'a' 'a \"s\" conj as mut if let self _ r#in [] () {} \
    + - * / ** = := += -= : :: ; , . .. # ! ? & < > -> | @ $";

fn lexed(text: &str) -> Vec<TokenTree> {
    text.parse::<TokenStream>().unwrap().into_iter().collect()
}

fn damage(tokens: &mut Vec<TokenTree>, strays: &[TokenTree], random: &mut fastrand::Rng) {
    let start = random.usize(..=tokens.len());
    let end = random.usize(start..=tokens.len().min(start + 4));
    if let Some(TokenTree::Group(group)) = tokens.get_mut(start)
        && random.bool()
    {
        let mut inner = contents(group);
        damage(&mut inner, strays, random);
        *group = Group::new(group.delimiter(), stream(&inner));
        return;
    }
    let delimiters =
        [Delimiter::Parenthesis, Delimiter::Bracket, Delimiter::Brace, Delimiter::None];
    let run = &tokens[start..end];
    let replacement = match random.u8(..4) {
        0 => Vec::new(),
        1 => [run, run].concat(),
        2 if !run.is_empty() => {
            vec![Group::new(random.choice(delimiters).unwrap(), stream(run)).into()]
        }
        _ => [&[random.choice(strays).unwrap().clone()], run].concat(),
    };
    tokens.splice(start..end, replacement);
}

/// The number of errors in the expansion, once it is seen to be Rust.
fn errors(tokens: &[TokenTree], on_error: OnError) -> usize {
    let code = invocation(quote!(root #(#tokens)*), on_error);
    if let Err(fault) = syn::parse2::<syn::Block>(quote!({ #code })) {
        panic!("`{}` gives no Rust ({fault}): {code}", stream(tokens));
    }
    code.to_string().matches("compile_error").count()
}

#[test]
fn damaged_notation_gives_one_error_or_valid_rust() {
    let (strays, mut random) = (lexed(STRAYS), fastrand::Rng::with_seed(1));
    for seed in SEEDS {
        assert_eq!(errors(&lexed(seed), OnError::Panic), 0, "{seed}");
        for round in 0..1000 {
            let mut tokens = lexed(seed);
            (0..=round % 3).for_each(|_| damage(&mut tokens, &strays, &mut random));
            assert!(errors(&tokens, [OnError::Panic, OnError::Return][round % 2]) <= 1);
        }
    }
}

#[test]
fn input_past_the_limits_is_refused() {
    let nested = |depth| format!("{}x[i] * x[i]{}", "1 + (".repeat(depth), ")".repeat(depth));
    let expand =
        |text: &str| invocation(lexed(text).into_iter().collect(), OnError::Panic).to_string();
    for (text, refusal) in [
        (nested(31), None),
        (nested(32), Some("at most 32 levels")),
        (nested(1000), Some("at most 32 levels")),
        (format!("{} x[]", "& ".repeat(5000)), Some("at most 32 levels")),
        (format!("{} x[]", "x[] * ".repeat(5000)), Some("at most 10000 tokens")),
    ] {
        let code = expand(&format!("root {text}"));
        assert_eq!(code.contains("compile_error"), refusal.is_some());
        assert!(code.contains(refusal.unwrap_or_default()));
    }
}

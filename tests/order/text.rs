//! Printed plans, polynomials and drawings.

use tensorops::prelude::*;
use tensorops_workspace::networks::Labels;

fn chain() -> Plan {
    Plan::new("ab,bc,cd->da", &[&[50, 2], &[2, 60], &[60, 3]]).unwrap()
}

#[test]
fn a_plan_prints_its_steps_and_costs() {
    let expected = "\
3 tensor(s) in 2 step(s): 660 multiplications, largest intermediate 150 elements
multiplications      elements  step
            360             6  3[b,d] = 1[b,c] * 2[c,d]
            300           150  4[d,a] = 0[a,b] * 3[b,d]";
    assert_eq!(chain().to_string(), expected);

    let long = Labels::lattice(10, 2).network().search().plan().unwrap();
    assert_eq!(long.to_string().lines().count(), 3 + 8);
    assert_eq!(format!("{long:#}").lines().count(), 2 + 99);
}

#[test]
fn extents_without_a_symbol_enter_the_coefficients() {
    assert_eq!(chain().polynomial(&[("m", 50), ("n", 60)]), "6 n + 6 m");
    assert_eq!(chain().polynomial(&[]), "660");
    assert_eq!(Plan::new("ii", &[&[3, 3]]).unwrap().polynomial(&[("n", 3)]), "0");
}

#[test]
fn drawings_show_costs_and_keep_names_as_text() {
    let (plan, names) = (chain(), ["a\"]; x -> y [\\", "two\nlines &lt;"]);
    let (network, tree) = (plan.network_dot(&names), plan.tree_dot(&names));
    for dot in [&network, &tree] {
        assert!(dot.contains(r#"t0 [label="a\"]; x -> y [\\"];"#), "{dot}");
        assert!(dot.contains(r#"t1 [label="two\nlines &amp;lt;"];"#), "{dot}");
    }
    assert!(network.contains(r#"t1 -- t2 [label="c: 60", style=solid];"#), "{network}");
    assert!(tree.contains(r#"t3 [label="3\n360 multiplications""#), "{tree}");
    assert!(tree.contains(r#"t3 -> t4 [label="6"];"#), "{tree}");
}

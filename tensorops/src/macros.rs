//! The shims that hand `$crate` to the procedural macros, so that they work under any import.

/// Evaluates statements in Einstein notation.
///
/// A label on the left is kept. Any other occurs twice in its term, and is summed. The pairwise
/// order is the cheapest for the actual extents.
///
/// | Form | Meaning |
/// |---|---|
/// | `c[i,j] = ..`, `+=`, `-=` | Writes into an existing array or view. |
/// | `c[i,j] := ..` | Binds a new, mutable `c`. Any other place, such as `env[n]` or `(c)`, is assigned to. |
/// | `[i,j] := ..` | The new array, as a value. |
/// | `x[i] * y[i]` | No open label: a number. |
/// | `c[..] := a[-1,1] * b[1,-2]` | NCON labels. `..` is -1, -2, and so on. |
/// | `c[(i,k),j] := ..` | Fuses `i` and `k` into one axis, `k` running fastest. |
/// | `q[i,k], r[k,j] := qr(a[i,j])` | A decomposition, with the `linalg` feature: also `svd(.., cut)`, `split(.., cut, absorb)` and `eigh(.., cut)`. |
/// | `conj(..)`, `(.. + ..)`, `2.0 * ..`, `.. / s` | Conjugates, sums and scalars, at any depth. |
/// | `r[i,j] / (e[i] - f[j])` | A divisor's open labels divide element by element. |
/// | `{ w[0] }` | Plain Rust, whose brackets hold no labels. |
/// | `#[sum(k)] ..` | Sums a label once in each term, however often it occurs there, in parentheses and divisors too. |
/// | `#[order(k, l)] ..` | Sums these labels first, in this order. |
/// | `#[with(&mut context)] ..` | Runs with a [`Context`](crate::Context)'s kernel and workspace. |
///
/// ```
/// use tensorops::{ndarray::array, tensor};
///
/// let a = array![[1.0, 2.0], [3.0, 4.0]];
/// tensor! {
///     c[i,j] := a[i,k] * a[k,j];
///     c[i,j] -= 2 * a[j,i];
/// }
/// assert_eq!(c, array![[5.0, 4.0], [11.0, 14.0]]);
/// assert_eq!(tensor!(c[i,i]), 19.0);
/// ```
///
/// # Panics
/// Where [`try_tensor!`](crate::try_tensor) returns an error: if extents do not fit, a literal does
/// not fit the element type, or memory runs out. The statement has then written nothing.
#[macro_export]
macro_rules! tensor {
    ($($notation:tt)*) => {
        $crate::statement::tensor! { $crate $($notation)* }
    };
}

/// [`tensor!`] as an expression that gives a `Result`.
///
/// It stops at the first statement that fails. Names that `:=` binds end with the macro, so the last
/// statement gives its array as a value: `[i,j] := ..`.
///
/// ```
/// use tensorops::{ndarray::Array2, try_tensor};
///
/// let (a, b) = (Array2::<f64>::ones((2, 3)), Array2::<f64>::ones((4, 2)));
/// let error = try_tensor!([i,j] := a[i,k] * b[k,j]).unwrap_err();
/// assert_eq!(error.to_string(), "label `k` has extent 3 in `a` (axis 1) but 4 in `b` (axis 0)");
/// ```
#[macro_export]
macro_rules! try_tensor {
    ($($notation:tt)*) => {
        $crate::statement::try_tensor! { $crate $($notation)* }
    };
}

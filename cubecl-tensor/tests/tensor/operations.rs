//! Every operation, with the inputs to try it on and its spelling in PyTorch.

use cubecl::std::testing::{Distribution, Input};
use cubecl::tensor::Tensor;
use cubecl::{ComputeClient, DType, Result};

type Function = Box<dyn Fn(&[Tensor]) -> Result<Tensor> + Sync>;

pub struct Case {
    /// Python, in which the inputs are `x`, `y` and `z`, and `F` is `torch.nn.functional`.
    pub torch: &'static str,
    pub function: Function,
    arguments: Vec<Argument>,
}

struct Argument {
    /// `None` is the float type under test.
    dtype: Option<DType>,
    shape: &'static [usize],
    distribution: Distribution,
}

impl Case {
    /// Seeded inputs in odd layouts, whose floats are variables.
    pub fn inputs(&self, client: &ComputeClient, float: DType) -> Result<Vec<Tensor>> {
        let seed =
            self.torch.bytes().fold(0u64, |seed, byte| seed.rotate_left(5) ^ u64::from(byte));
        let upload = |(index, argument): (u64, &Argument)| {
            let input = Input::new(argument.dtype.unwrap_or(float), argument.shape);
            let input = input.distribution(argument.distribution.clone());
            let sample = input.seed(seed.wrapping_add(index)).scrambled().upload(client)?;
            let tensor = Tensor::from_handle(client, sample.tensor);
            if argument.dtype.is_none() { tensor.with_grad() } else { Ok(tensor) }
        };
        (0..).zip(&self.arguments).map(upload).collect()
    }
}

/// What each element of an output counts for in the sum whose gradients are checked.
pub fn weights(output: &Tensor) -> Result<Tensor> {
    // Every float type holds these exactly.
    let values = Vec::from_iter((1..64).map(|step| f64::from(step * 37 % 64 - 32) / 32.0));
    let input =
        Input::new(output.dtype(), output.shape()).distribution(Distribution::Values(values));
    Ok(Tensor::from_handle(output.client(), input.upload(output.client())?.tensor))
}

fn case<const N: usize>(
    torch: &'static str,
    arguments: [Argument; N],
    function: fn(&[Tensor; N]) -> Result<Tensor>,
) -> Case {
    let function = Box::new(move |inputs: &[Tensor]| function(inputs.try_into().unwrap()));
    Case { torch, function, arguments: arguments.into() }
}

fn real(shape: &'static [usize]) -> Argument {
    Argument { dtype: None, shape, distribution: Distribution::Uniform(-2.0, 2.0) }
}

fn positive(shape: &'static [usize]) -> Argument {
    Argument { dtype: None, shape, distribution: Distribution::Uniform(0.5, 2.0) }
}

/// Floats that tie, and that lie on kinks.
fn whole(shape: &'static [usize], low: i64, high: i64) -> Argument {
    Argument { dtype: None, shape, distribution: Distribution::Integers(low, high) }
}

fn int(shape: &'static [usize], low: i64, high: i64) -> Argument {
    Argument { dtype: Some(DType::I32), ..whole(shape, low, high) }
}

fn mask(shape: &'static [usize]) -> Argument {
    Argument { dtype: Some(DType::Bool), ..whole(shape, 0, 1) }
}

/// Small inputs, around which each function is smooth.
#[rustfmt::skip]
pub fn smooth() -> Vec<Case> {
    vec![
        case("x + y", [real(&[2, 1, 3]), real(&[2, 1])], |[x, y]| x + y),
        case("x - y", [real(&[3]), real(&[2, 3])], |[x, y]| x - y),
        case("x * y", [real(&[2, 3]), real(&[])], |[x, y]| x * y),
        case("x / y", [real(&[2, 1]), positive(&[1, 3])], |[x, y]| x / y),
        case("((x + 1.5) * 3 - 0.25) / 7", [real(&[6])], |[x]| x.add(1.5)?.mul(3)?.sub(0.25)?.div(7)),
        case("1 - 2 / x", [positive(&[6])], |[x]| 1.0 - (2.0 / x)?),
        case("-x", [real(&[6])], |[x]| -x),
        case("x.abs()", [real(&[6])], |[x]| x.abs()),
        case("x ** 3", [real(&[6])], |[x]| x.powf(3)),
        case("x ** y", [positive(&[2, 3]), real(&[3])], |[x, y]| x.powf(y)),
        case("x.exp()", [real(&[6])], |[x]| x.exp()),
        case("x.log()", [positive(&[6])], |[x]| x.ln()),
        case("x.sqrt()", [positive(&[6])], |[x]| x.sqrt()),
        case("x.erf()", [real(&[6])], |[x]| x.erf()),
        case("x.sin()", [real(&[6])], |[x]| x.sin()),
        case("x.cos()", [real(&[6])], |[x]| x.cos()),
        case("x.tanh()", [real(&[6])], |[x]| x.tanh()),
        case("F.gelu(x)", [real(&[6])], |[x]| x.gelu()),
        case("x.relu()", [real(&[9])], |[x]| x.relu()),
        case("x.clamp(-0.5, 1)", [real(&[12])], |[x]| x.clamp(-0.5, 1.0)),
        case("x.float().exp()", [real(&[6])], |[x]| x.cast(DType::F32)?.exp()),
        case("x * (x > y)", [real(&[9]), real(&[9])], |[x, y]| x * x.greater_than(y)?.cast(x.dtype())?),
        case("torch.where(x, y, z)", [mask(&[3, 3]), real(&[3]), real(&[3, 1])], |[x, y, z]| x.select(y, z)),
        case("x.masked_fill(y, 2.5)", [real(&[2, 5]), mask(&[5])], |[x, y]| x.mask_fill(y, 2.5)),
        case("x.sum()", [real(&[2, 3])], |[x]| x.sum()),
        case("x.sum(1, True)", [real(&[2, 3, 2])], |[x]| x.sum_axis(1)),
        case("x.mean()", [real(&[2, 3])], |[x]| x.mean()),
        case("x.mean(0, True)", [real(&[3, 2])], |[x]| x.mean_axis(0)),
        case("x.max()", [real(&[2, 3])], |[x]| x.max()),
        case("x.amax(1, True)", [real(&[2, 4])], |[x]| x.max_axis(1)),
        case("x.min()", [real(&[2, 3])], |[x]| x.min()),
        case("x.amin(0, True)", [real(&[4, 2])], |[x]| x.min_axis(0)),
        case("x.softmax(1)", [real(&[2, 4])], |[x]| x.softmax(1)),
        case("x.softmax(0)", [real(&[3, 2])], |[x]| x.softmax(0)),
        case("x.log_softmax(1)", [real(&[2, 4])], |[x]| x.log_softmax(1)),
        case("F.layer_norm(x, [4], y, z)", [real(&[2, 1, 4]), real(&[4]), real(&[4])], |[x, y, z]| x.layer_norm(Some(y), Some(z), 1e-5)),
        case("F.layer_norm(x, [4], eps=0.5)", [real(&[4])], |[x]| x.layer_norm(None, None, 0.5)),
        case("x @ y", [real(&[2, 3]), real(&[3, 2])], |[x, y]| x.matmul(y)),
        case("x @ y  # batches broadcast", [real(&[2, 1, 2, 3]), real(&[2, 3, 1])], |[x, y]| x.matmul(y)),
        case("x @ y  # batch by matrix", [real(&[2, 2, 3]), real(&[3, 2])], |[x, y]| x.matmul(y)),
        case("x @ y  # batch by vector", [real(&[2, 2, 3]), real(&[3])], |[x, y]| x.matmul(y)),
        case("x @ y  # vector by batch", [real(&[3]), real(&[2, 3, 2])], |[x, y]| x.matmul(y)),
        case("x @ y  # vector by matrix", [real(&[3]), real(&[3, 2])], |[x, y]| x.matmul(y)),
        case("x @ y  # vectors", [real(&[3]), real(&[3])], |[x, y]| x.matmul(y)),
        case("F.linear(x, y, z)", [real(&[2, 2, 3]), real(&[2, 3]), real(&[2])], |[x, y, z]| x.linear(y, Some(z))),
        case("F.linear(x, y)", [real(&[3]), real(&[2, 3])], |[x, y]| x.linear(y, None)),
        case("x.T.reshape(2, 3)", [real(&[2, 3])], |[x]| x.transpose(0, 1)?.reshape(&[2, 3])),
        case("x.permute(1, 2, 0).flatten(1)", [real(&[2, 3, 2])], |[x]| x.permute(&[1, 2, 0])?.flatten(1..)),
        case("x.squeeze(1).unsqueeze(0)", [real(&[2, 1, 3])], |[x]| x.squeeze(1)?.unsqueeze(0)),
        case("x.expand(2, 3, 2)", [real(&[3, 1])], |[x]| x.broadcast(&[2, 3, 2])),
        case("x[:, 1:3]", [real(&[2, 4])], |[x]| x.slice(1, 1..3)),
        case("x[:, :3] * x[:, 1:] + x.T[1:].T[1:]", [real(&[2, 4])], |[x]| {
            x.slice(1, ..3)?.mul(x.slice(1, 1..)?)? + x.transpose(0, 1)?.slice(0, 1..)?.transpose(0, 1)?.slice(0, 1..)?
        }),
        case("x.T.flatten()[1:4] * x[1:].flatten()[:3] + x[[1]]", [real(&[2, 3])], |[x]| {
            let product = x.transpose(0, 1)?.flatten(..)?.slice(0, 1..4)? * x.slice(0, 1..)?.flatten(..)?.slice(0, ..3)?;
            product? + x.index_select(0, &Tensor::ones(x.client(), DType::I32, &[1])?)?
        }),
        case("torch.cat([x, y.exp(), x], 1)", [real(&[2, 3]), real(&[2, 1])], |[x, y]| Tensor::cat(&[x, &y.exp()?, x], 1)),
        case("x.gather(1, y)", [real(&[3, 3]), int(&[2, 5], 0, 2)], |[x, y]| x.gather(1, y)),
        case("x[y]", [real(&[3, 4]), int(&[2, 3], 0, 2)], |[x, y]| x.index_select(0, y)),
        case("x.index_select(1, y)", [real(&[2, 3]), int(&[4], 0, 2)], |[x, y]| x.index_select(1, y)),
        case("x.scatter_add(0, y, z)", [real(&[3, 3]), int(&[4, 2], 0, 2), real(&[4, 2])], |[x, y, z]| x.scatter_add(0, y, z)),
        case("(h := (x * y).tanh()) * h + h.sum(0, True) * x", [real(&[2, 3]), real(&[3])], |[x, y]| {
            let shared = x.mul(y)?.tanh()?;
            shared.mul(&shared)? + shared.sum_axis(0)?.mul(x)?
        }),
    ]
}

/// Ties and kinks, results without a gradient, and sizes that reach the tuned kernels.
#[rustfmt::skip]
pub fn others() -> Vec<Case> {
    const ROWS: &[usize] = &[6, 20];
    let tied = |shape| whole(shape, -2, 2);
    vec![
        case("x.abs()  # ties", [tied(ROWS)], |[x]| x.abs()),
        case("x.relu()  # ties", [tied(ROWS)], |[x]| x.relu()),
        case("x.clamp(-1, 1)", [tied(ROWS)], |[x]| x.clamp(-1, 1)),
        case("x ** y  # zeros", [whole(ROWS, 0, 2), whole(ROWS, 0, 3)], |[x, y]| x.powf(y)),
        case("x.max()  # ties", [tied(ROWS)], |[x]| x.max()),
        case("x.amax(1, True)  # ties", [tied(ROWS)], |[x]| x.max_axis(1)),
        case("x.argmax()", [tied(ROWS)], |[x]| x.argmax()),
        case("x.argmax(1, True)", [tied(ROWS)], |[x]| x.argmax_axis(1)),
        case("x.argmin()", [tied(ROWS)], |[x]| x.argmin()),
        case("x.argmin(0, True)", [tied(ROWS)], |[x]| x.argmin_axis(0)),
        case("x == y", [tied(ROWS), tied(&[20])], |[x, y]| x.equal(y)),
        case("x != y", [tied(ROWS), tied(&[20])], |[x, y]| x.not_equal(y)),
        case("x > y", [tied(ROWS), tied(&[20])], |[x, y]| x.greater_than(y)),
        case("x >= y", [tied(ROWS), tied(&[20])], |[x, y]| x.greater_equal(y)),
        case("x < y", [tied(ROWS), tied(&[20])], |[x, y]| x.less_than(y)),
        case("x <= y", [tied(ROWS), tied(&[20])], |[x, y]| x.less_equal(y)),
        case("(x == 2) | (x < -1)", [tied(ROWS)], |[x]| x.equal(2)?.or(x.less_than(-1)?)),
        case("(x != 0) & (x >= -1)", [tied(ROWS)], |[x]| x.not_equal(0)?.and(x.greater_equal(-1)?)),
        case("~(x > 1) & ~(x <= -1)", [tied(ROWS)], |[x]| x.greater_than(1)?.not()?.and(x.less_equal(-1)?.not()?)),
        case("x.int()", [real(ROWS)], |[x]| x.cast(DType::I32)),
        case("x.bool()", [tied(ROWS)], |[x]| x.cast(DType::Bool)),
        case("x * y  # cast", [real(ROWS), int(ROWS, -9, 9)], |[x, y]| x * y.cast(x.dtype())?),
        case("(-x * y + 3 - y).clamp(-20, 30)", [int(ROWS, -9, 9), int(&[20], -9, 9)], |[x, y]| x.neg()?.mul(y)?.add(3)?.sub(y)?.clamp(-20, 30)),
        case("x.div(y, rounding_mode='trunc')", [int(ROWS, -99, 99), int(&[20], 1, 9)], |[x, y]| x / y),
        case("x.sum(1, True) + x.max()", [int(ROWS, -9, 9)], |[x]| x.sum_axis(1)? + x.max()?),
        case("x.sum()  # bool", [mask(ROWS)], |[x]| x.sum()),
        case("x.scatter_add(1, y, z)", [int(ROWS, -9, 9), int(&[6, 50], 0, 19), int(&[6, 50], -9, 9)], |[x, y, z]| x.scatter_add(1, y, z)),
        case("x * torch.arange(-3, 17) + torch.full([6, 1], 2.5) - torch.ones(20) + torch.zeros([])", [real(ROWS)], |[x]| {
            let (client, dtype) = (x.client(), x.dtype());
            let shifted = x.mul(Tensor::arange(client, dtype, -3..17)?)? + Tensor::full(client, dtype, &[6, 1], 2.5)?;
            shifted?.sub(Tensor::ones(client, dtype, &[20])?)? + Tensor::zeros(client, dtype, &[])?
        }),
        case("x * (1 + (x / 2 ** 0.5).erf()) / 2 + y", [real(&[130, 136]), real(&[136])], |[x, y]| {
            x.mul(x.div(2f64.sqrt())?.erf()?.add(1)?)?.div(2)? + y
        }),
        case("F.linear(x, y, z)  # large", [real(&[2, 70, 96]), real(&[136, 96]), real(&[136])], |[x, y, z]| x.linear(y, Some(z))),
        case("(x @ y.mT / 8).softmax(2) @ z", [real(&[3, 40, 32]), real(&[3, 48, 32]), real(&[3, 48, 32])], |[x, y, z]| {
            x.matmul(&y.transpose(1, 2)?)?.div(8)?.softmax(2)?.matmul(z)
        }),
        case("F.layer_norm(x, [384], y, z)", [real(&[3, 7, 384]), real(&[384]), real(&[384])], |[x, y, z]| x.layer_norm(Some(y), Some(z), 1e-5)),
        case("F.embedding(y, x)", [real(&[50, 64]), int(&[4, 33], 0, 49)], |[x, y]| x.index_select(0, y)),
    ]
}

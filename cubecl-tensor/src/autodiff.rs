//! The graph of operations, and the walk back through it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use cubecl_runtime::{ComputeClient, DType, Error, Result, TensorHandle};
use cubecl_std::{ops, zip_in_place};
use smallvec::SmallVec;

use crate::tensor::require;
use crate::value::{Snapshot, working_type};
use crate::window::Window;
use crate::{Axes, Tensor};

/// A tensor that gradients pass through. It holds none of the tensor's memory.
pub(crate) struct Node {
    /// Greater than that of every node that it depends on.
    id: u64,
    dtype: DType,
    shape: Axes,
    /// A variable has none.
    edges: SmallVec<[Edge; 2]>,
    /// For a view, the node that it and the views before it show, and where.
    viewed: Option<Box<(Arc<Node>, Window)>>,
}

struct Edge {
    input: Arc<Node>,
    rule: Rule,
}

/// From the gradient of a result to its share of an input's. A share that is mostly zeros is added
/// in place, so that it costs in proportion to the result and not to the input.
enum Rule {
    Dense(Box<DenseRule>),
    Sparse(Box<SparseRule>),
    /// The result is this part of the input.
    Part(Box<Window>),
}

type DenseRule = dyn Fn(&Tensor) -> Result<Tensor> + Send + Sync;
type SparseRule = dyn Fn(&Tensor, &mut TensorHandle) -> Result<()> + Send + Sync;

/// The tensors that a rule needs, as they were when its operation was called.
struct Saved<const N: usize>([Result<Snapshot>; N]);

impl<const N: usize> Saved<N> {
    fn new(tensors: [&Tensor; N]) -> Self {
        Self(tensors.map(|tensor| {
            if !tensor.value.is_volatile() {
                return Ok(Snapshot::of(&tensor.value));
            }
            let copy = cubecl_std::copy(tensor.client(), tensor.handle()?)?;
            Ok(Snapshot::of(&tensor.sibling(copy).value))
        }))
    }

    fn get(&self) -> Result<[Tensor; N]> {
        let remedy = "call `backward` before that write or replay";
        let mut tensors = SmallVec::<[_; 3]>::new();
        for snapshot in &self.0 {
            let snapshot = snapshot.as_ref().map_err(Error::clone)?;
            snapshot.check("its gradient", remedy)?;
            tensors.push(Tensor { value: snapshot.value.clone(), node: None, is_saved: true });
        }
        Ok(core::array::from_fn(|at| tensors[at].clone()))
    }
}

/// The shares of a node's gradient so far.
#[derive(Default)]
struct Shares {
    dense: Option<Tensor>,
    /// The sum of the others, contiguous and in the [`working_type`], with the stream that adds them.
    sparse: Option<(ComputeClient, TensorHandle)>,
}

impl Shares {
    fn add(&mut self, Edge { input, rule }: &Edge, gradient: &Tensor) -> Result<()> {
        let is_first = self.sparse.is_none();
        match rule {
            Rule::Dense(rule) => {
                self.add_dense(rule(gradient)?.detach().sum_to(input.dtype, &input.shape)?)
            }
            Rule::Sparse(rule) => rule(gradient, self.total(input, gradient.client())?),
            Rule::Part(window) => {
                let (client, share) = (gradient.client(), gradient.widened()?);
                let mut part = window.of(self.total(input, client)?)?;
                match is_first {
                    true => share.value.write_to(client, &mut part),
                    false => zip_in_place(client, &mut part, share.handle()?, ops::Add),
                }
            }
        }
    }

    fn add_dense(&mut self, share: Tensor) -> Result<()> {
        self.dense = Some(match &self.dense {
            Some(earlier) => earlier.add(share)?,
            None => share,
        });
        Ok(())
    }

    fn total(&mut self, node: &Node, client: &ComputeClient) -> Result<&mut TensorHandle> {
        let sparse = match self.sparse.take() {
            Some(sparse) => sparse,
            None => (
                client.clone(),
                TensorHandle::zeros(client, working_type(node.dtype), &node.shape)?,
            ),
        };
        Ok(&mut self.sparse.insert(sparse).1)
    }

    fn sum(mut self, node: &Node) -> Result<Tensor> {
        if let Some((client, total)) = self.sparse.take() {
            self.add_dense(Tensor::from_handle(&client, total).cast(node.dtype)?)?;
        }
        Ok(self.dense.expect("a node is reached by a share"))
    }
}

impl Node {
    fn of(tensor: &Tensor, edges: SmallVec<[Edge; 2]>) -> Arc<Self> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let (dtype, shape) = (tensor.dtype(), tensor.shape().into());
        Arc::new(Self { id: COUNT.fetch_add(1, Relaxed), dtype, shape, edges, viewed: None })
    }
}

/// A loop, where the default would recurse as deep as the graph.
impl Drop for Node {
    fn drop(&mut self) {
        let mut edges = core::mem::take(&mut self.edges);
        while let Some(Edge { input, rule }) = edges.pop() {
            drop(rule);
            if let Some(mut node) = Arc::into_inner(input) {
                edges.append(&mut node.edges);
            }
        }
    }
}

impl Tensor {
    /// The same floats as a new variable, whose gradient [`backward`](Self::backward) finds. They
    /// are computed now, and whatever they came from is forgotten.
    pub fn with_grad(&self) -> Result<Self> {
        self.check_float()?;
        self.handle()?;
        Ok(Self { node: Some(Node::of(self, SmallVec::new())), ..self.detach() })
    }

    /// The same elements as a constant, through which no gradient passes.
    #[must_use]
    pub fn detach(&self) -> Self {
        Self { value: self.value.clone(), node: None, is_saved: false }
    }

    /// Whether it is a variable, or a gradient can pass from it to one.
    pub fn has_grad(&self) -> bool {
        self.node.is_some()
    }

    /// Says how this tensor depends on `input`, which is how each operation gets its gradient.
    ///
    /// `rule` takes this tensor's gradient and the `saved` tensors, and gives the input's. That is
    /// then summed over the axes along which the input was broadcast, and cast to the input's type.
    /// It is an error if the memory of a saved tensor has been written by then.
    /// Nothing is kept unless this tensor holds floats and the input [has a gradient](Self::has_grad).
    #[must_use]
    pub fn with_rule<const N: usize>(
        mut self,
        input: &Self,
        saved: [&Self; N],
        rule: impl Fn(&Self, &[Self; N]) -> Result<Self> + Send + Sync + 'static,
    ) -> Self {
        if let Some(input) = input.node.as_ref().filter(|_| self.dtype().is_float()) {
            let saved = Saved::new(saved);
            let rule = Rule::Dense(Box::new(move |gradient| rule(gradient, &saved.get()?)));
            self.add_edge(Edge { input: input.clone(), rule });
        }
        self
    }

    /// As [`with_rule`](Self::with_rule), with a rule that adds its share to a contiguous tensor of
    /// the input's shape and [`working_type`].
    pub(crate) fn with_sparse_rule<const N: usize>(
        mut self,
        input: &Self,
        saved: [&Self; N],
        rule: impl Fn(&Self, &[Self; N], &mut TensorHandle) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        if let Some(input) = &input.node {
            let saved = Saved::new(saved);
            let rule = Rule::Sparse(Box::new(move |g, total| rule(g, &saved.get()?, total)));
            self.add_edge(Edge { input: input.clone(), rule });
        }
        self
    }

    /// Says that this tensor is a part of `input`. Its gradient goes straight to the tensor that
    /// `input` is a view of, so that no view in between needs one of its full size.
    pub(crate) fn with_place_in(
        mut self,
        input: &Self,
        part: impl FnOnce(Window) -> Window,
    ) -> Self {
        let Some((viewed, window)) = input.viewed() else { return self };
        let window = part(window);
        self.add_edge(Edge { input: viewed, rule: Rule::Part(Box::new(window.clone())) });
        self.with_window(input, |_| Some(window))
    }

    /// Notes where the elements of a new view of `input` lie, if `view` can tell.
    pub(crate) fn with_window(
        mut self,
        input: &Self,
        view: impl FnOnce(Window) -> Option<Window>,
    ) -> Self {
        if let Some(node) = self.node.as_mut().and_then(Arc::get_mut)
            && let Some((viewed, window)) = input.viewed()
        {
            node.viewed = view(window).map(|window| Box::new((viewed, window)));
        }
        self
    }

    fn viewed(&self) -> Option<(Arc<Node>, Window)> {
        let node = self.node.as_ref()?;
        Some(
            node.viewed
                .as_deref()
                .cloned()
                .unwrap_or_else(|| (node.clone(), Window::whole(&node.shape))),
        )
    }

    fn add_edge(&mut self, edge: Edge) {
        let mut edges = match self.node.take().map(Arc::try_unwrap) {
            None => SmallVec::new(),
            Some(Ok(mut node)) => core::mem::take(&mut node.edges),
            Some(Err(input)) => {
                let rule = Rule::Dense(Box::new(|gradient| Ok(gradient.clone())));
                smallvec::smallvec![Edge { input, rule }]
            }
        };
        edges.push(edge);
        self.value.is_tracked.store(true, Relaxed);
        self.node = Some(Node::of(self, edges));
    }

    /// The gradients of this tensor's only element. The graph stays, so it can be called again.
    pub fn backward(&self) -> Result<Gradients> {
        self.check_single()?;
        self.backward_with(&Self::ones(self.client(), self.dtype(), self.shape())?)
    }

    /// The gradients of the sum of this tensor's elements, each weighted by that of `gradient`.
    pub fn backward_with(&self, gradient: &Self) -> Result<Gradients> {
        let Some(root) = &self.node else {
            let message = format!("{self} depends on no variable; make one with `with_grad`");
            return Err(Error::invalid_argument("tensor", message));
        };
        self.check_alike("gradient", gradient)?;
        require(gradient.shape() == self.shape(), "gradient", || {
            format!("{gradient} must have the shape of {self}")
        })?;

        let mut variables = BTreeMap::new();
        // The newest node has no user left, so its gradient is complete.
        let mut open = BTreeMap::from([(
            root.id,
            (root, Shares { dense: Some(gradient.detach()), sparse: None }),
        )]);
        while let Some((id, (node, shares))) = open.pop_last() {
            let gradient = shares.sum(node)?;
            for edge in &node.edges {
                let (_, shares) =
                    open.entry(edge.input.id).or_insert((&edge.input, Shares::default()));
                shares.add(edge, &gradient)?;
            }
            if node.edges.is_empty() {
                variables.insert(id, gradient);
            }
        }
        // A formula might read one variable after an optimiser has written it, to update another.
        if variables.len() > 1 {
            for gradient in variables.values().filter(|it| !it.value.is_constant()) {
                gradient.handle()?;
            }
        }
        Ok(Gradients { variables })
    }
}

/// What [`Tensor::backward`] found.
#[derive(Clone, Debug)]
pub struct Gradients {
    variables: BTreeMap<u64, Tensor>,
}

impl Gradients {
    /// The gradient of a tensor from [`Tensor::with_grad`], with its type and shape. It is zero if
    /// the result does not depend on that tensor.
    pub fn get(&self, variable: &Tensor) -> Result<Tensor> {
        let Some(node) = variable.node.as_ref().filter(|node| node.edges.is_empty()) else {
            let message =
                format!("{variable} did not come from `with_grad`, so it has no gradient");
            return Err(Error::invalid_argument("variable", message));
        };
        match self.variables.get(&node.id) {
            Some(gradient) => Ok(gradient.clone()),
            None => Tensor::zeros(variable.client(), variable.dtype(), variable.shape()),
        }
    }
}

//! The graph of operations, and the walk back through it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use cubecl_runtime::{DType, Error, Result};
use smallvec::SmallVec;

use crate::tensor::require;
use crate::{Axes, Tensor};

/// A tensor that gradients pass through. It holds none of the tensor's memory.
pub(crate) struct Node {
    /// Greater than that of every node that it depends on.
    id: u64,
    dtype: DType,
    shape: Axes,
    /// A variable has none.
    edges: SmallVec<[Edge; 2]>,
}

struct Edge {
    input: Arc<Node>,
    rule: Rule,
}

/// From the gradient of a result to its share of an input's.
type Rule = Box<dyn Fn(&Tensor) -> Result<Tensor> + Send + Sync>;

impl Node {
    fn of(tensor: &Tensor, edges: SmallVec<[Edge; 2]>) -> Arc<Self> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let (dtype, shape) = (tensor.dtype(), tensor.shape().into());
        Arc::new(Self { id: COUNT.fetch_add(1, Relaxed), dtype, shape, edges })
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
    /// Nothing is kept unless this tensor holds floats and the input [has a gradient](Self::has_grad).
    #[must_use]
    pub fn with_rule<const N: usize>(
        mut self,
        input: &Self,
        saved: [&Self; N],
        rule: impl Fn(&Self, &[Self; N]) -> Result<Self> + Send + Sync + 'static,
    ) -> Self {
        if let Some(input) = input.node.as_ref().filter(|_| self.dtype().is_float()) {
            let saved = saved.map(|tensor| Self { is_saved: true, ..tensor.detach() });
            let rule = Box::new(move |gradient: &Self| rule(gradient, &saved));
            self.add_edge(Edge { input: input.clone(), rule });
        }
        self
    }

    fn add_edge(&mut self, edge: Edge) {
        let mut edges = match self.node.take().map(Arc::try_unwrap) {
            None => SmallVec::new(),
            Some(Ok(mut node)) => core::mem::take(&mut node.edges),
            Some(Err(input)) => {
                smallvec::smallvec![Edge { input, rule: Box::new(|gradient| Ok(gradient.clone())) }]
            }
        };
        edges.push(edge);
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
        let mut open = BTreeMap::from([(root.id, (root, gradient.detach()))]);
        while let Some((id, (node, gradient))) = open.pop_last() {
            for Edge { input, rule } in &node.edges {
                let mut share = rule(&gradient)?.detach().sum_to(input.dtype, &input.shape)?;
                if let Some((_, earlier)) = open.get(&input.id) {
                    share = earlier.add(share)?;
                }
                open.insert(input.id, (input, share));
            }
            if node.edges.is_empty() {
                variables.insert(id, gradient);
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

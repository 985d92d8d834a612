//! `cubecl::random`: the values that are promised, and their distributions.

use common::cases;
mod reference;
mod statistics;
mod values;

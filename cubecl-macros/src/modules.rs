//! `#[cube] mod`, which puts `#[cube]` on each item that a kernel could use.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{
    Attribute, FnArg, Ident, ImplItem, Item, ItemImpl, ItemMod, Macro, ReturnType, Signature,
};
use syn::{TraitItem, Type, parse_quote};

use crate::options::Options;
use crate::{Errors, expansion, names, validate};

/// Traits that kernels have no use for, as they are usually named without a path.
const HOST_TRAITS: &str = "Binary Borrow BorrowMut BuildHasher Copy Debug Deserialize Display Drop Eq \
    Error FromStr FusedIterator Hash LowerExp LowerHex Octal Pod Send Serialize Sync Unpin UpperExp \
    UpperHex Write Zeroable";

fn is_cube(attribute: &Attribute) -> bool {
    names::last(attribute.path()) == "cube"
}

pub fn has_cube(attributes: &[Attribute]) -> bool {
    attributes.iter().any(is_cube)
}

/// Whether a method has `#[cube(host)]`.
pub fn is_host_only(attributes: &[Attribute]) -> bool {
    let mut own = attributes.iter().filter(|attribute| is_cube(attribute));
    own.any(|attribute| attribute.parse_args::<Ident>().is_ok_and(|option| option == "host"))
}

pub fn expand(mut module: ItemMod, options: &Options, errors: &mut Errors) -> TokenStream {
    match &mut module.content {
        Some((_, items)) => mark_items(items, options, false),
        None => {
            errors.add(module.ident.span(), "`#[cube]` needs the module's items between braces")
        }
    }
    module.into_token_stream()
}

/// Marks the items of a module or of a macro's expansion. Of a module's calls of macros it marks
/// those that the module defines, since any other may have no `#[cube]`.
pub fn mark_items(items: &mut [Item], options: &Options, is_expansion: bool) {
    let mut declared = Declared { macros: Vec::new(), traits: Vec::new(), is_expansion };
    declared.mark(items, &options.inherited());
}

#[derive(Clone)]
struct Declared {
    macros: Vec<Ident>,
    traits: Vec<Ident>,
    is_expansion: bool,
}

impl Declared {
    fn mark(&mut self, items: &mut [Item], options: &TokenStream) {
        self.traits.extend(items.iter().filter_map(|item| match item {
            Item::Trait(definition) => Some(definition.ident.clone()),
            _ => None,
        }));
        let (cube, plain): (Attribute, Attribute) = (
            parse_quote!(#[::cubecl::prelude::cube(#options)]),
            parse_quote!(#[::cubecl::prelude::cube]),
        );
        for item in items {
            let (attributes, attribute) = match item {
                Item::Fn(function) if fits(&function.sig) => (&mut function.attrs, &cube),
                Item::Trait(definition)
                    if definition.items.iter().all(
                        |member| !matches!(member, TraitItem::Fn(method) if !fits(&method.sig)),
                    ) =>
                {
                    (&mut definition.attrs, &cube)
                }
                Item::Impl(block) => {
                    if has_cube(&block.attrs) || !self.mark_impl(block) {
                        continue;
                    }
                    (&mut block.attrs, &cube)
                }
                Item::Macro(call) if call.ident.is_some() || self.expands(&call.mac) => {
                    self.macros.extend(call.ident.clone());
                    let attribute = if call.ident.is_some() { &plain } else { &cube };
                    (&mut call.attrs, attribute)
                }
                Item::Struct(syn::ItemStruct { attrs, fields, .. }) => {
                    mark_type(attrs, fields.iter(), &plain);
                    continue;
                }
                Item::Enum(syn::ItemEnum { attrs, variants, .. }) => {
                    mark_type(attrs, variants.iter().flat_map(|variant| &variant.fields), &plain);
                    continue;
                }
                Item::Mod(ItemMod { attrs, content: Some((_, items)), .. }) => {
                    if !has_cube(attrs) && !is_test(attrs) {
                        self.clone().mark(items, options);
                    }
                    continue;
                }
                _ => continue,
            };
            // Last, so that it sees what other attributes have made of the item.
            if !has_cube(attributes) && !is_test(attributes) {
                attributes.push(attribute.clone());
            }
        }
    }

    fn expands(&self, call: &Macro) -> bool {
        let is_own = self.macros.contains(&names::last(&call.path));
        is_own || self.is_expansion && expansion::is_users(call)
    }

    /// Marks the members of an impl, and says whether the impl is for kernels.
    fn mark_impl(&self, block: &mut ItemImpl) -> bool {
        if !type_fits(&block.self_ty) {
            return false;
        }
        let Some((path, _)) = &block.trait_ else {
            block
                .items
                .iter_mut()
                .for_each(|member| mark_member(member, &|call| self.expands(call)));
            return true;
        };
        let name = names::last(path);
        let is_stds = names::is_among(&path.segments[0].ident, "core std alloc fmt");
        let is_for_host = !self.traits.contains(&name) && names::is_among(&name, HOST_TRAITS)
            || is_stds && names::mirror_of_impl(block).is_none();
        !is_for_host
            && block
                .items
                .iter()
                .all(|it| !matches!(it, ImplItem::Fn(method) if !fits(&method.sig)))
    }
}

/// Marks a member of an impl as one to expand, or as the host's.
pub fn mark_member(member: &mut ImplItem, expands: &dyn Fn(&Macro) -> bool) {
    match member {
        ImplItem::Fn(method) if !fits(&method.sig) && !has_cube(&method.attrs) => {
            method.attrs.push(parse_quote!(#[cube(host)]));
        }
        ImplItem::Macro(call) if expands(&call.mac) && !has_cube(&call.attrs) => {
            call.attrs.push(parse_quote!(#[cube]));
        }
        _ => {}
    }
}

/// On a type the attribute goes first, where it sees the derives.
fn mark_type<'a>(
    attributes: &mut Vec<Attribute>,
    mut fields: impl Iterator<Item = &'a syn::Field>,
    cube: &Attribute,
) {
    if !has_cube(attributes)
        && fields.all(|field| is_comptime(&field.attrs) || type_fits(&field.ty))
    {
        attributes.insert(0, cube.clone());
    }
}

fn is_test(attributes: &[Attribute]) -> bool {
    let is_test =
        |meta: &syn::Meta| ["test", "cfg(test)"].contains(&&*names::squeezed(&quote!(#meta)));
    attributes.iter().any(|attribute| is_test(&attribute.meta))
}

fn is_comptime(attributes: &[Attribute]) -> bool {
    attributes.iter().any(|attribute| attribute.path().is_ident("comptime"))
}

/// Whether nothing shows that a device cannot hold a type.
fn type_fits(ty: &Type) -> bool {
    let mut errors = Errors::default();
    validate::ty(ty, &mut errors);
    errors.0.is_empty() && !names::mentions(ty.to_token_stream(), &|word| word == "Formatter")
}

fn fits(signature: &Signature) -> bool {
    let input_fits = |input: &FnArg| match input {
        FnArg::Typed(param) => is_comptime(&param.attrs) || type_fits(&param.ty),
        FnArg::Receiver(_) => true,
    };
    signature.asyncness.is_none()
        && signature.inputs.iter().all(input_fits)
        && !matches!(&signature.output, ReturnType::Type(_, ty) if !type_fits(ty))
}

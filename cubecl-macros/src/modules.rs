//! `#[cube] mod`, which puts `#[cube]` on each item that a kernel could use.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{
    Attribute, Field, FnArg, Ident, ImplItem, Item, ItemImpl, ItemMod, Macro, ReturnType,
    Signature, TraitItem, Type, parse_quote,
};

use crate::attributes::{self, has_cube, is_host_only};
use crate::options::Options;
use crate::{Errors, expansion, host, names, validate};

/// Traits that kernels have no use for, as they are usually named without a path.
const HOST_TRAITS: &str = "Binary Borrow BorrowMut BuildHasher Copy Debug Deserialize Display Drop Eq \
    Error FromStr FusedIterator Hash LowerExp LowerHex Octal Pod Send Serialize Sync Unpin UpperExp \
    UpperHex Write Zeroable";

pub fn expand(mut module: ItemMod, options: &Options, errors: &mut Errors) -> TokenStream {
    match &mut module.content {
        Some((_, items)) => Marker::default().items(items, &options.inherited()),
        None => {
            errors.add(module.ident.span(), "`#[cube]` needs the module's items between braces")
        }
    }
    module.into_token_stream()
}

/// Marks the items that a macro has made.
pub fn mark_items(items: &mut [Item], options: &Options) {
    Marker { expands_all: true, ..Marker::default() }.items(items, &options.inherited());
}

/// Marks a member of an inherent impl that a macro has made.
pub fn mark_member(member: &mut ImplItem) {
    Marker { expands_all: true, ..Marker::default() }.member(member);
}

/// What a module and those around it have declared so far.
#[derive(Clone, Default)]
struct Marker {
    macros: Vec<Ident>,
    traits: Vec<Ident>,
    /// The types and traits that are left to the host.
    for_host: Vec<Ident>,
    /// Whether the calls of other macros are marked too, which may have no `#[cube]`.
    expands_all: bool,
}

impl Marker {
    fn items(&mut self, items: &mut [Item], options: &TokenStream) {
        self.traits.extend(items.iter().filter_map(|item| match item {
            Item::Trait(definition) => Some(definition.ident.clone()),
            _ => None,
        }));
        while let Some(name) = items
            .iter()
            .filter_map(|item| self.left_to_host(item))
            .find(|it| !self.for_host.contains(it))
        {
            self.for_host.push(name);
        }
        for item in items {
            if self.item(item, options) {
                *item = Item::Verbatim(expansion::for_attribute(item.to_token_stream()));
            } else {
                host::parenthesise_groups(item, |_| false);
            }
        }
    }

    /// The type or trait that an item keeps out of kernels.
    fn left_to_host(&self, item: &Item) -> Option<Ident> {
        let fits =
            |field: &Field| attributes::has(&field.attrs, "comptime") || self.type_fits(&field.ty);
        let (name, attributes, fits) = match item {
            Item::Struct(it) => (&it.ident, &it.attrs, it.fields.iter().all(fits)),
            Item::Enum(it) => {
                (&it.ident, &it.attrs, it.variants.iter().flat_map(|it| &it.fields).all(fits))
            }
            Item::Type(it) => (&it.ident, &it.attrs, self.type_fits(&it.ty)),
            Item::Trait(it) => {
                let fits = |member: &TraitItem| !matches!(member, TraitItem::Fn(method) if !self.fits(&method.sig));
                (&it.ident, &it.attrs, it.items.iter().all(fits))
            }
            Item::Impl(ItemImpl { trait_: Some((path, _)), self_ty, .. })
                if names::last(path) == "Drop" =>
            {
                return names::type_name(self_ty);
            }
            _ => return None,
        };
        (is_host_only(attributes) || !fits && !has_cube(attributes)).then(|| name.clone())
    }

    /// Marks an item if it is for kernels, and says whether `#[cube]` will see all of it.
    fn item(&mut self, item: &mut Item, options: &TokenStream) -> bool {
        let cube: Attribute = parse_quote!(#[::cubecl::prelude::cube(#options)]);
        let plain: Attribute = parse_quote!(#[::cubecl::prelude::cube]);
        let (attributes, attribute, is_taken) = match item {
            Item::Fn(function) => (&mut function.attrs, cube, self.fits(&function.sig)),
            Item::Trait(it) => (&mut it.attrs, cube, !self.for_host.contains(&it.ident)),
            Item::Impl(block) => {
                let is_taken = !has_cube(&block.attrs) && self.impl_block(block);
                (&mut block.attrs, cube, is_taken)
            }
            Item::Macro(definition) if definition.ident.is_some() => {
                let is_taken =
                    !is_host_only(&definition.attrs) && expansion::with_twins(definition).is_ok();
                self.macros.extend(definition.ident.clone().filter(|_| is_taken));
                (&mut definition.attrs, plain, is_taken)
            }
            Item::Macro(call) => (&mut call.attrs, cube, self.expands(&call.mac)),
            // On a type the attribute goes first, where it sees the derives.
            Item::Struct(syn::ItemStruct { attrs, ident, .. })
            | Item::Enum(syn::ItemEnum { attrs, ident, .. }) => {
                if !has_cube(attrs) && !self.for_host.contains(ident) {
                    attrs.insert(0, plain);
                }
                return false;
            }
            Item::Mod(ItemMod { attrs, content: Some((_, items)), .. }) if !is_test(attrs) => {
                if !has_cube(attrs) {
                    self.clone().items(items, options);
                }
                return !is_host_only(attrs);
            }
            _ => return false,
        };
        // Last, so that it sees what other attributes have made of the item.
        if is_taken && !has_cube(attributes) && !is_test(attributes) {
            attributes.push(attribute);
        }
        has_cube(attributes) && !is_host_only(attributes)
    }

    fn expands(&self, call: &Macro) -> bool {
        self.macros.contains(&names::last(&call.path))
            || self.expands_all && expansion::is_users(call)
    }

    /// Marks the members of an impl, and says whether the impl is for kernels.
    fn impl_block(&self, block: &mut ItemImpl) -> bool {
        if !self.type_fits(&block.self_ty) {
            return false;
        }
        let Some((path, _)) = &block.trait_ else {
            block.items.iter_mut().for_each(|member| self.member(member));
            return true;
        };
        let name = names::last(path);
        let is_stds = names::is_among(&path.segments[0].ident, "core std alloc fmt");
        let is_for_host = self.for_host.contains(&name)
            || !self.traits.contains(&name) && names::is_among(&name, HOST_TRAITS)
            || is_stds && names::mirror_of_impl(block).is_none();
        let fits = |member: &ImplItem| match member {
            ImplItem::Fn(method) => self.fits(&method.sig),
            ImplItem::Type(associated) => self.type_fits(&associated.ty),
            _ => true,
        };
        !is_for_host && block.items.iter().all(fits)
    }

    fn member(&self, member: &mut ImplItem) {
        match member {
            ImplItem::Fn(method) if !self.fits(&method.sig) && !has_cube(&method.attrs) => {
                method.attrs.push(parse_quote!(#[cube(host)]));
            }
            ImplItem::Macro(call) if self.expands(&call.mac) && !has_cube(&call.attrs) => {
                call.attrs.push(parse_quote!(#[cube]));
            }
            _ => {}
        }
    }

    /// Whether nothing shows that a device cannot hold a type.
    fn type_fits(&self, ty: &Type) -> bool {
        let mut errors = Errors::default();
        validate::ty(ty, &mut errors);
        let is_for_host =
            |word: &Ident| names::is_among(word, "Formatter str") || self.for_host.contains(word);
        errors.0.is_empty() && !names::mentions(ty.to_token_stream(), &is_for_host)
    }

    fn fits(&self, signature: &Signature) -> bool {
        let input_fits = |input: &FnArg| match input {
            FnArg::Typed(param) => {
                attributes::has(&param.attrs, "comptime") || self.type_fits(&param.ty)
            }
            FnArg::Receiver(_) => true,
        };
        signature.asyncness.is_none()
            && signature.inputs.iter().all(input_fits)
            && !matches!(&signature.output, ReturnType::Type(_, ty) if matches!(**ty, Type::Never(_)) || !self.type_fits(ty))
    }
}

fn is_test(attributes: &[Attribute]) -> bool {
    let is_test =
        |meta: &syn::Meta| ["test", "cfg(test)"].contains(&&*names::squeezed(&quote!(#meta)));
    attributes.iter().any(|attribute| is_test(&attribute.meta))
}

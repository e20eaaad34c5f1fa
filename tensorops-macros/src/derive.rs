//! The derives of `tensorops-ad`: `Tree` and `Element`.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Error, Field, Fields, Result, parse_quote};

fn is_skipped(field: &Field) -> Result<bool> {
    let mut skipped = false;
    for attribute in field.attrs.iter().filter(|attribute| attribute.path().is_ident("tree")) {
        attribute.parse_nested_meta(|option| {
            skipped = option.path.is_ident("skip");
            if skipped { Ok(()) } else { Err(option.error("the only option is `#[tree(skip)]`")) }
        })?;
    }
    Ok(skipped)
}

pub fn tree(mut input: DeriveInput) -> Result<TokenStream> {
    let variants: Vec<(TokenStream, &Fields)> = match &input.data {
        Data::Struct(data) => vec![(quote!(Self), &data.fields)],
        Data::Enum(data) => {
            let variants = data.variants.iter().map(|variant| (&variant.ident, &variant.fields));
            variants.map(|(name, fields)| (quote!(Self::#name), fields)).collect()
        }
        Data::Union(_) => {
            return Err(Error::new_spanned(&input.ident, "a union cannot be a `Tree`"));
        }
    };
    let is_generic = input.generics.type_params().next().is_some();
    let bounds = &mut input.generics.make_where_clause().predicates;
    let (mut visits, mut rebuilds) = (Vec::new(), Vec::new());
    for (path, fields) in variants {
        let (mut bindings, mut visit, mut rebuild) = (Vec::new(), Vec::new(), Vec::new());
        for (number, (field, member)) in fields.iter().zip(fields.members()).enumerate() {
            let (name, ty) = (format_ident!("__field{number}"), &field.ty);
            bindings.push(quote!(#member: ref #name));
            let bound = if is_skipped(field)? {
                rebuild.push(quote!(#member: ::core::clone::Clone::clone(#name)));
                quote!(::core::clone::Clone)
            } else {
                let tree = quote_spanned!(ty.span()=> <#ty as ::tensorops_ad::Tree>);
                visit.push(quote!(#tree::visit(#name, __visit);));
                rebuild.push(quote!(#member: #tree::rebuild(#name, __node)));
                quote!(::tensorops_ad::Tree<Owned = #ty>)
            };
            // Only a generic type needs bounds, and a recursive one could not meet them.
            if is_generic {
                bounds.push(parse_quote!(#ty: #bound));
            }
        }
        visits.push(quote!(#path { #(#bindings),* } => { #(#visit)* }));
        rebuilds.push(quote!(#path { #(#bindings),* } => #path { #(#rebuild),* },));
    }
    let (name, node) = (&input.ident, quote!(::tensorops_ad::internal::Node));
    let (parameters, arguments, bounds) = input.generics.split_for_impl();
    Ok(quote! {
        #[automatically_derived]
        impl #parameters ::tensorops_ad::Tree for #name #arguments #bounds {
            type Owned = Self;
            type Gradient<'__g> = Self;

            fn visit(&self, __visit: &mut dyn ::core::ops::FnMut(&#node)) {
                match *self { #(#visits)* }
            }

            fn rebuild(&self, __node: &mut dyn ::core::ops::FnMut(&#node) -> #node) -> Self {
                match *self { #(#rebuilds)* }
            }

            fn gradient_in(&self, gradients: &::tensorops_ad::Gradients) -> ::core::result::Result<Self, ::tensorops_ad::Error> {
                gradients.to_vars(self)
            }
        }
    })
}

pub fn element(input: &DeriveInput) -> Result<TokenStream> {
    let fields = match &input.data {
        Data::Struct(data) => Some(&data.fields),
        _ => None,
    };
    let Some((fields, first)) = fields.and_then(|fields| Some((fields, &fields.iter().next()?.ty)))
    else {
        return Err(Error::new_spanned(
            &input.ident,
            "an `Element` is a struct with fields of one number type",
        ));
    };
    let element = quote!(::tensorops_ad::Element);
    let same_numbers = fields
        .iter()
        .map(|Field { ty, .. }| quote_spanned!(ty.span()=> has_numbers::<#ty, Self::Number>();));
    let name = &input.ident;
    let (parameters, arguments, bounds) = input.generics.split_for_impl();
    Ok(quote! {
        #[automatically_derived]
        impl #parameters #element for #name #arguments #bounds {
            type Number = <#first as #element>::Number;
            const WIDTH: ::core::option::Option<usize> =
                ::core::option::Option::Some(::core::mem::size_of::<Self>() / ::core::mem::size_of::<Self::Number>());

            fn from_numbers(numbers: &[Self::Number]) -> &[Self] {
                fn has_numbers<Field: #element<Number = Number>, Number>() {}
                #(#same_numbers)*
                ::tensorops_ad::bytemuck::cast_slice(numbers)
            }

            fn as_numbers(elements: &[Self]) -> &[Self::Number] {
                ::tensorops_ad::bytemuck::cast_slice(elements)
            }

            fn into_numbers(elements: ::std::vec::Vec<Self>) -> ::std::vec::Vec<Self::Number> {
                const {
                    ::core::assert!(
                        ::core::mem::align_of::<Self>() == ::core::mem::align_of::<Self::Number>(),
                        "an `Element` must have the alignment of its numbers",
                    );
                }
                ::tensorops_ad::bytemuck::cast_vec(elements)
            }
        }

        #[automatically_derived]
        impl #parameters ::tensorops_ad::internal::Addend<Self> for #name #arguments #bounds {
            type Output = Self;
        }
    })
}

fn mul_add_$S(a: $F, b: $F, c: $F) -> $F {
    return fma(a, b, c);
}

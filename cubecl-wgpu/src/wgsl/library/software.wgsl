fn div_(a: f32, b: f32) -> f32 {
    return keep_(a) / keep_(keep_(b));
}

fn sqrt_(x: f32) -> f32 {
    return keep_(sqrt(x));
}

fn exact_div_(a: f32, b: f32) -> f32 {
    return div_(a, b);
}

fn exact_sqrt_(x: f32) -> f32 {
    return sqrt_(x);
}

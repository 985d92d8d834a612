fn div_(a: f32, b: f32) -> f32 {
    return keep_(a) / keep_(keep_(b));
}

fn sqrt_(x: f32) -> f32 {
    return keep_(sqrt(x));
}

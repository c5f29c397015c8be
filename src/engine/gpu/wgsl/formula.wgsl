{#- What a formula needs that WGSL lacks. -#}

// By its bits, since a compiler may take floats to be numbers.
fn is_nan(x: vec4f) -> vec4<bool> { return (bitcast<vec4u>(x) & vec4u(0x7fffffffu)) > vec4u(0x7f800000u); }
// These treat NaN as the CPU's do, so that a rule diverges on both or on neither.
fn with_nans_of(x: vec4f, result: vec4f) -> vec4f { return select(result, x, is_nan(x)); }
fn signum(x: vec4f) -> vec4f { return with_nans_of(x, sign(x)); }
fn lesser(x: vec4f, y: vec4f) -> vec4f { return with_nans_of(x, with_nans_of(y, min(x, y))); }
fn greater(x: vec4f, y: vec4f) -> vec4f { return with_nans_of(x, with_nans_of(y, max(x, y))); }
fn is_true(x: vec4f) -> vec4<bool> { return (x != vec4f()) | is_nan(x); }
fn rule_tanh(x: vec4f) -> vec4f { return with_nans_of(x, bounded_tanh(x)); }

// WGSL's `pow` is undefined unless x is positive.
fn power(x: vec4f, y: vec4f) -> vec4f {
    let zero = vec4f();
    // From bits that the compiler cannot know, since it refuses constants that are not finite.
    let infinity = vec4f(bitcast<f32>(0x7f800000u | (launch.turn >> 1)));
    let nan = vec4f(bitcast<f32>(0x7fc00000u | launch.turn));
    let size = select(pow(abs(x), y), select(zero, infinity, y < zero), x == zero);
    let negative = select(nan, select(-size, size, fract(y / 2.0) == zero), fract(y) == zero);
    return select(select(size, negative, x < zero), vec4f(1.0), y == zero);
}

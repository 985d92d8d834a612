//! A path tracer for spheres on a floor, under a sky with a sun.
//!
//! Its random numbers are a hash, and its floats need only `+`, `-`, `*`, `/` and `sqrt`. So a device
//! follows the same paths as the host, and gets the same bits.

use cubecl::bytemuck::{Pod, Zeroable};
use cubecl::glam::{UVec2, Vec2, Vec3, uvec2, vec2, vec3};
use cubecl::prelude::*;

const MAX_BOUNCES: u32 = 10;
/// A ray ignores what is nearer, which is the surface that it leaves.
const NEAR: f32 = 1e-3;
const FAR: f32 = 1e4;
const TO_SUN: Vec3 = vec3(-0.8, 0.48, 0.36);
const SUN_RADIUS: f32 = 0.09;
const SUNLIGHT: Vec3 = vec3(2.1, 1.65, 1.1);
const GLASS_INDEX: f32 = 1.5;

const MATTE: u32 = 0;
const METAL: u32 = 1;
const GLASS: u32 = 2;

#[cube]
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Material {
    kind: u32,
    color: Vec3,
    roughness: f32,
}

#[cube]
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Sphere {
    center: Vec3,
    radius: f32,
    material: Material,
}

/// A thin lens. `right` and `down` span one pixel of the plane that is in focus.
#[cube(launch)]
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Camera {
    size: UVec2,
    eye: Vec3,
    corner: Vec3,
    right: Vec3,
    down: Vec3,
    /// The radius of the lens, in those pixels.
    aperture: f32,
}

#[cube]
#[derive(Clone, Copy)]
struct Ray {
    origin: Vec3,
    /// Of length 1.
    direction: Vec3,
}

#[cube]
struct Hit {
    point: Vec3,
    /// Outward.
    normal: Vec3,
    material: Material,
}

#[cube]
struct Random(u32);

#[cube]
impl Random {
    /// From 0 up to 1.
    fn float(&mut self) -> f32 {
        self.0 = self.0.wrapping_add(0x9e37_79b9);
        (hash(self.0) >> 8) as f32 * (1.0 / 16_777_216.0)
    }

    fn in_disc(&mut self) -> Vec2 {
        loop {
            let point = vec2(self.float(), self.float()) * 2.0 - 1.0;
            if point.length_squared() < 1.0 {
                return point;
            }
        }
    }

    /// Marsaglia's map from the disc to the sphere, which needs no sine.
    fn direction(&mut self) -> Vec3 {
        let point = self.in_disc();
        let square = point.length_squared();
        (point * (2.0 * (1.0 - square).sqrt())).extend(1.0 - 2.0 * square)
    }
}

#[cube]
fn hash(mut x: u32) -> u32 {
    x = (x ^ (x >> 16)).wrapping_mul(0x85eb_ca6b);
    x = (x ^ (x >> 13)).wrapping_mul(0xc2b2_ae35);
    x ^ (x >> 16)
}

#[cube]
impl Ray {
    fn distance_to(self, sphere: &Sphere) -> Option<f32> {
        let offset = sphere.center - self.origin;
        let middle = offset.dot(self.direction);
        let square = sphere.radius * sphere.radius - (offset.length_squared() - middle * middle);
        if square < 0.0 {
            return None;
        }
        let half = square.sqrt();
        let distance = if middle - half > NEAR { middle - half } else { middle + half };
        (distance > NEAR).then_some(distance)
    }

    fn first_hit(self, spheres: &[Sphere]) -> Option<Hit> {
        let to_floor = -self.origin.y / self.direction.y;
        let mut nearest = if to_floor > NEAR && to_floor < FAR { to_floor } else { FAR };
        let mut found = None;
        for (index, sphere) in spheres.iter().enumerate() {
            if let Some(distance) = self.distance_to(sphere)
                && distance < nearest
            {
                (nearest, found) = (distance, Some(index));
            }
        }
        let point = self.origin + self.direction * nearest;
        match found {
            Some(index) => {
                let Sphere { center, material, .. } = spheres[index];
                Some(Hit { point, normal: (point - center).normalize(), material })
            }
            None if nearest < FAR => Some(Hit { point, normal: Vec3::Y, material: floor(point) }),
            None => None,
        }
    }
}

#[cube]
fn floor(point: Vec3) -> Material {
    let tile = point.floor().as_ivec3();
    let shade = if (tile.x ^ tile.z) & 1 == 0 { 0.24 } else { -0.24 };
    // Far tiles fade to their mean, or they would take many samples to blur.
    let color = vec3(0.37, 0.35, 0.33) + shade / (1.0 + point.length_squared() * 0.01);
    Material { kind: MATTE, color, roughness: 1.0 }
}

#[cube]
fn sky(direction: Vec3) -> Vec3 {
    let height = direction.y.abs();
    vec3(1.3, 0.85, 0.55).lerp(vec3(0.08, 0.24, 0.68), height / (height + 0.06))
}

/// Refracts, or reflects with the chance that Schlick's approximation gives.
#[cube]
fn through_glass(direction: Vec3, outward: Vec3, chance: f32) -> Vec3 {
    let enters = direction.dot(outward) < 0.0;
    let (normal, ratio) =
        if enters { (outward, 1.0 / GLASS_INDEX) } else { (-outward, GLASS_INDEX) };
    let slant = 1.0 + direction.dot(normal);
    let reflectance = 0.04 + 0.96 * (slant * slant) * (slant * slant) * slant;
    let refracted = direction.refract(normal, ratio);
    if refracted == Vec3::ZERO || chance < reflectance {
        direction.reflect(normal)
    } else {
        refracted
    }
}

/// The light that comes back along a ray, by one random path.
#[cube]
fn radiance(spheres: &[Sphere], mut ray: Ray, random: &mut Random) -> Vec3 {
    let (mut light, mut filter) = (Vec3::ZERO, Vec3::ONE);
    // A matte surface asks for the sun's light itself, so the rest of its path must not add that again.
    let mut sees_sun = true;
    for _ in 0..MAX_BOUNCES {
        let Some(Hit { point, normal, material }) = ray.first_hit(spheres) else {
            let is_sun = sees_sun && ray.direction.distance(TO_SUN) < SUN_RADIUS;
            return light + filter * if is_sun { SUNLIGHT * 6.0 } else { sky(ray.direction) };
        };
        filter *= material.color;
        let scatter = random.direction();
        let direction = match material.kind {
            METAL => ray.direction.reflect(normal) + scatter * material.roughness,
            GLASS => through_glass(ray.direction, normal, random.float()),
            _ => {
                let direction = (TO_SUN + random.direction() * SUN_RADIUS).normalize();
                let (shadow, cosine) = (Ray { origin: point, direction }, direction.dot(normal));
                if cosine > 0.0 && spheres.iter().all(|it| shadow.distance_to(it).is_none()) {
                    light += filter * SUNLIGHT * cosine;
                }
                sees_sun = false;
                normal + scatter
            }
        };
        ray = Ray { origin: point, direction: direction.normalize_or(normal) };
    }
    light
}

/// One sample of the pixel with this index.
#[cube]
pub fn sample(spheres: &[Sphere], camera: Camera, pixel: u32, number: u32) -> Vec3 {
    let mut random = Random(hash(hash(pixel).wrapping_add(number)));
    let position = uvec2(pixel % camera.size.x, pixel / camera.size.x).as_vec2();
    let across = |offset: Vec2| camera.right * offset.x + camera.down * offset.y;
    let target = camera.corner + across(position + vec2(random.float(), random.float()));
    let origin = camera.eye + across(random.in_disc() * camera.aperture);
    radiance(spheres, Ray { origin, direction: (target - origin).normalize() }, &mut random)
}

/// Adds the samples with these numbers to each pixel.
#[cube(launch)]
pub fn render(
    spheres: &[Sphere],
    camera: Camera,
    numbers: std::ops::Range<u32>,
    sums: &mut [Vec3],
) {
    if let Some(sum) = sums.get_mut(ABSOLUTE_POS) {
        for number in numbers {
            *sum += sample(spheres, camera, ABSOLUTE_POS as u32, number);
        }
    }
}

/// The view of [`scene`], for a picture of this size.
pub fn camera(size: UVec2) -> Camera {
    let (eye, focus) = (vec3(1.2, 1.7, 9.0), vec3(0.0, 0.9, 0.4));
    let (forward, pixel) = ((focus - eye).normalize(), 4.6 / size.y as f32);
    let right = forward.cross(Vec3::Y).normalize() * pixel;
    let down = forward.cross(right);
    let corner = focus - (right * size.x as f32 + down * size.y as f32) * 0.5;
    Camera { size, eye, corner, right, down, aperture: 0.07 / pixel }
}

/// Three large spheres among small ones.
pub fn scene() -> Vec<Sphere> {
    let resting = |at: Vec2, radius, kind, color, roughness| Sphere {
        center: vec3(at.x, radius, at.y),
        radius,
        material: Material { kind, color, roughness },
    };
    let mut spheres = vec![
        resting(vec2(-2.2, -0.3), 1.0, MATTE, vec3(0.75, 0.12, 0.08), 1.0),
        resting(vec2(0.0, 0.4), 1.0, GLASS, Vec3::splat(0.98), 0.0),
        resting(vec2(2.2, -0.5), 1.0, METAL, vec3(0.95, 0.72, 0.35), 0.02),
    ];
    let colors =
        [vec3(0.05, 0.45, 0.5), vec3(0.9, 0.5, 0.05), vec3(0.1, 0.2, 0.7), vec3(0.85, 0.85, 0.85)];
    let mut random = Random(7);
    while spheres.len() < 32 {
        let (at, radius) = (random.in_disc() * vec2(6.0, 4.5), 0.18 + 0.17 * random.float());
        let kind = [MATTE, METAL, MATTE, GLASS, MATTE][spheres.len() % 5];
        let color = colors[spheres.len() % colors.len()];
        let color = if kind == GLASS { color.lerp(Vec3::ONE, 0.7) } else { color };
        let new = resting(at, radius, kind, color, 0.15);
        if spheres.iter().all(|old| old.center.distance(new.center) > old.radius + radius + 0.3) {
            spheres.push(new);
        }
    }
    spheres
}

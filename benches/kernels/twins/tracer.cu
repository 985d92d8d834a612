// The twin of examples/path_tracer/tracer.rs, with its operations in the same order.

struct Vec2 {
    float x, y;
};

struct Vec3 {
    float x, y, z;
};

__device__ Vec3 operator+(Vec3 a, Vec3 b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
__device__ Vec3 operator-(Vec3 a, Vec3 b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
__device__ Vec3 operator*(Vec3 a, Vec3 b) { return {a.x * b.x, a.y * b.y, a.z * b.z}; }
__device__ Vec3 operator*(Vec3 a, float b) { return {a.x * b, a.y * b, a.z * b}; }
__device__ Vec3 operator-(Vec3 a) { return {-a.x, -a.y, -a.z}; }
__device__ float dot(Vec3 a, Vec3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
__device__ float length(Vec3 a) { return sqrtf(dot(a, a)); }
__device__ Vec3 normalize(Vec3 a) { return a * (1.0f / length(a)); }
__device__ Vec3 reflect(Vec3 a, Vec3 normal) { return a - normal * (2.0f * dot(a, normal)); }

__device__ Vec3 refract(Vec3 a, Vec3 normal, float ratio) {
    float cosine = dot(normal, a), square = 1.0f - ratio * ratio * (1.0f - cosine * cosine);
    return square >= 0.0f ? a * ratio - normal * (ratio * cosine + sqrtf(square)) : Vec3{};
}

constexpr unsigned MAX_BOUNCES = 10, MATTE = 0, METAL = 1, GLASS = 2;
constexpr float NEAR = 1e-3f, FAR = 1e4f, SUN_RADIUS = 0.09f, GLASS_INDEX = 1.5f;

struct Material {
    unsigned kind;
    Vec3 color;
    float roughness;
};

struct Sphere {
    Vec3 center;
    float radius;
    Material material;
};

struct Camera {
    unsigned width, height;
    Vec3 eye, corner, right, down;
    float aperture;
};

struct Ray {
    Vec3 origin, direction;
};

struct Hit {
    Vec3 point, normal;
    Material material;
};

__device__ unsigned hash(unsigned x) {
    x = (x ^ x >> 16) * 0x85ebca6b;
    x = (x ^ x >> 13) * 0xc2b2ae35;
    return x ^ x >> 16;
}

struct Random {
    unsigned state;

    __device__ float next() { return float(hash(state += 0x9e3779b9) >> 8) * (1.0f / 16777216.0f); }

    __device__ Vec2 in_disc() {
        for (;;) {
            Vec2 point{next() * 2.0f - 1.0f, next() * 2.0f - 1.0f};
            if (point.x * point.x + point.y * point.y < 1.0f) return point;
        }
    }

    __device__ Vec3 direction() {
        Vec2 point = in_disc();
        float square = point.x * point.x + point.y * point.y, scale = 2.0f * sqrtf(1.0f - square);
        return {point.x * scale, point.y * scale, 1.0f - 2.0f * square};
    }
};

__device__ bool meets(Ray ray, const Sphere& sphere, float& distance) {
    Vec3 offset = sphere.center - ray.origin;
    float middle = dot(offset, ray.direction);
    float square = sphere.radius * sphere.radius - (dot(offset, offset) - middle * middle);
    if (square < 0.0f) return false;
    float half = sqrtf(square);
    distance = middle - half > NEAR ? middle - half : middle + half;
    return distance > NEAR;
}

__device__ bool first_hit(Ray ray, const Sphere* spheres, unsigned count, Hit& hit) {
    float to_floor = -ray.origin.y / ray.direction.y, distance;
    float nearest = to_floor > NEAR && to_floor < FAR ? to_floor : FAR;
    int found = -1;
    for (unsigned index = 0; index < count; index++) {
        if (meets(ray, spheres[index], distance) && distance < nearest) nearest = distance, found = index;
    }
    Vec3 point = ray.origin + ray.direction * nearest;
    if (found >= 0) {
        hit = {point, normalize(point - spheres[found].center), spheres[found].material};
        return true;
    }
    float shade = ((int(floorf(point.x)) ^ int(floorf(point.z))) & 1) == 0 ? 0.24f : -0.24f;
    shade /= 1.0f + dot(point, point) * 0.01f;
    hit = {point, {0.0f, 1.0f, 0.0f}, {MATTE, {0.37f + shade, 0.35f + shade, 0.33f + shade}, 1.0f}};
    return nearest < FAR;
}

__device__ Vec3 sky(Vec3 direction) {
    float height = fabsf(direction.y), share = height / (height + 0.06f);
    return Vec3{1.3f, 0.85f, 0.55f} * (1.0f - share) + Vec3{0.08f, 0.24f, 0.68f} * share;
}

__device__ Vec3 through_glass(Vec3 direction, Vec3 outward, float chance) {
    bool enters = dot(direction, outward) < 0.0f;
    Vec3 normal = enters ? outward : -outward;
    float slant = 1.0f + dot(direction, normal);
    float reflectance = 0.04f + 0.96f * (slant * slant) * (slant * slant) * slant;
    Vec3 refracted = refract(direction, normal, enters ? 1.0f / GLASS_INDEX : GLASS_INDEX);
    bool is_total = refracted.x == 0.0f && refracted.y == 0.0f && refracted.z == 0.0f;
    return is_total || chance < reflectance ? reflect(direction, normal) : refracted;
}

__device__ Vec3 radiance(const Sphere* spheres, unsigned count, Ray ray, Random& random) {
    const Vec3 TO_SUN{-0.8f, 0.48f, 0.36f}, SUNLIGHT{2.1f, 1.65f, 1.1f};
    Vec3 light{}, filter{1.0f, 1.0f, 1.0f};
    bool sees_sun = true;
    for (unsigned bounce = 0; bounce < MAX_BOUNCES; bounce++) {
        Hit hit;
        if (!first_hit(ray, spheres, count, hit)) {
            bool is_sun = sees_sun && length(ray.direction - TO_SUN) < SUN_RADIUS;
            return light + filter * (is_sun ? SUNLIGHT * 6.0f : sky(ray.direction));
        }
        filter = filter * hit.material.color;
        Vec3 scatter = random.direction(), direction;
        if (hit.material.kind == METAL) {
            direction = reflect(ray.direction, hit.normal) + scatter * hit.material.roughness;
        } else if (hit.material.kind == GLASS) {
            direction = through_glass(ray.direction, hit.normal, random.next());
        } else {
            Ray shadow{hit.point, normalize(TO_SUN + random.direction() * SUN_RADIUS)};
            float cosine = dot(shadow.direction, hit.normal), distance;
            bool is_lit = cosine > 0.0f;
            for (unsigned index = 0; is_lit && index < count; index++) is_lit = !meets(shadow, spheres[index], distance);
            if (is_lit) light = light + filter * SUNLIGHT * cosine;
            sees_sun = false;
            direction = hit.normal + scatter;
        }
        float scale = 1.0f / length(direction);
        ray = {hit.point, isfinite(scale) && scale > 0.0f ? direction * scale : hit.normal};
    }
    return light;
}

extern "C" __global__ void twin(const Sphere* spheres, Vec3* sums, unsigned count, unsigned samples, Camera camera) {
    unsigned pixel = blockIdx.x * blockDim.x + threadIdx.x;
    if (pixel >= camera.width * camera.height) return;
    for (unsigned number = 0; number < samples; number++) {
        Random random{hash(hash(pixel) + number)};
        Vec2 at{float(pixel % camera.width) + random.next(), float(pixel / camera.width) + random.next()};
        Vec3 target = camera.corner + (camera.right * at.x + camera.down * at.y);
        Vec2 lens = random.in_disc();
        Vec3 origin = camera.eye + (camera.right * (lens.x * camera.aperture) + camera.down * (lens.y * camera.aperture));
        sums[pixel] = sums[pixel] + radiance(spheres, count, {origin, normalize(target - origin)}, random);
    }
}

//! Seeded linear layers of public models, at seeded numbers of tokens.

/// A transformer's width, the outputs of its joint projection to queries, keys and values, the width
/// of its feed-forward block, its vocabulary or classes, and the tokens of one image or clip.
const MODELS: [(&str, [usize; 5]); 18] = [
    ("GPT-2", [768, 2304, 3072, 50257, 1]),
    ("GPT-2 XL", [1600, 4800, 6400, 50257, 1]),
    ("BERT large", [1024, 3072, 4096, 30522, 1]),
    ("MiniLM", [384, 1152, 1536, 30522, 1]),
    ("Llama 3.2 1B", [2048, 3072, 8192, 128256, 1]),
    ("Llama 3 8B", [4096, 6144, 14336, 128256, 1]),
    ("Llama 2 13B", [5120, 15360, 13824, 32000, 1]),
    ("Llama 3 70B", [8192, 10240, 28672, 128256, 1]),
    ("Qwen2.5 0.5B", [896, 1152, 4864, 151936, 1]),
    ("Qwen2.5 7B", [3584, 4608, 18944, 152064, 1]),
    ("Gemma 2 2B", [2304, 4096, 9216, 256000, 1]),
    ("Phi-3 mini", [3072, 9216, 8192, 32064, 1]),
    ("ViT-B/16", [768, 2304, 3072, 1000, 197]),
    ("ViT-H/14", [1280, 3840, 5120, 1000, 257]),
    ("SigLIP So400m", [1152, 3456, 4304, 1152, 729]),
    ("DINOv2 S", [384, 1152, 1536, 1000, 257]),
    ("Whisper large", [1280, 3840, 5120, 51866, 1500]),
    ("Whisper base", [512, 1536, 2048, 51865, 1500]),
];

const MOST_TOKENS: usize = 16384;

/// Larger layers take longer than a burst, and so would measure the card's power limit.
const MOST_PRODUCTS: usize = 1 << 40;

/// The forward product and both gradients of each of 100 layers.
pub fn rows() -> Vec<String> {
    let (mut below, mut layers) = (super::seeded(16), Vec::new());
    while layers.len() < 100 {
        let (_, [width, projected, hidden, classes, clip]) = MODELS[below(MODELS.len())];
        // Where a side is no multiple of 8, cuBLAS is easy to beat, and so users pad it.
        let shapes = [
            [width, projected],
            [width, width],
            [width, hidden],
            [hidden, width],
            [width, classes.next_multiple_of(8)],
        ];
        let [inputs, outputs] = shapes[below(shapes.len())];
        let power = 1usize << below((MOST_TOKENS / clip).ilog2() as usize + 1);
        let tokens = clip * if below(2) == 0 { power } else { power - below(power.div_ceil(2)) };
        if tokens * inputs * outputs <= MOST_PRODUCTS
            && !layers.contains(&[tokens, outputs, inputs])
        {
            layers.push([tokens, outputs, inputs]);
        }
    }
    let products = |[m, n, k]: [usize; 3]| {
        [format!("{m}x{n}x{k} nt"), format!("{m}x{k}x{n}"), format!("{n}x{k}x{m} tn")]
    };
    layers.into_iter().flat_map(products).map(|product| format!("bf16 1x{product} layer")).collect()
}

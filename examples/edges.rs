//! `cargo run --release --example edges -- photo.jpg [edges.png]`
//!
//! Blurs a PNG or JPEG and finds its edges. Each cube stages a tile in shared memory, so a pixel is
//! read from the buffer about once, and not once for each neighbour.

use std::error::Error;
use std::io::Cursor;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use cubecl::prelude::*;
use image::{DynamicImage, GrayImage, ImageDecoder, ImageFormat, ImageReader, Limits, RgbImage};
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::{bytestream::ZCursor, colorspace::ColorSpace, options::DecoderOptions};

/// A cube makes this many pixels each way.
const TILE: u32 = 16;
/// A Gaussian, near enough.
const BLUR: [f32; 5] = [0.0625, 0.25, 0.375, 0.25, 0.0625];

/// A square of pixels in shared memory.
#[cube]
struct Tile {
    pixels: SharedMemory<f32>,
    side: u32,
}

#[cube]
impl Tile {
    /// The cube's units compute the pixels together.
    fn new(#[comptime] side: u32, pixel: impl Fn(u32, u32) -> f32) -> Self {
        let mut pixels = SharedMemory::new((side * side) as usize);
        for index in (UNIT_POS..side * side).step_by(CUBE_DIM as usize) {
            pixels[index as usize] = pixel(index % side, index / side);
        }
        sync_cube();
        Self { pixels, side }
    }

    fn at(&self, x: u32, y: u32) -> f32 {
        self.pixels[(y * self.side + x) as usize]
    }
}

/// The blur of the 5 × 5 pixels from (x, y) on.
#[cube]
fn blur(pixel: impl Fn(u32, u32) -> f32, x: u32, y: u32) -> f32 {
    let mut sum = 0.0;
    #[unroll]
    for row in 0..5 {
        #[unroll]
        for column in 0..5 {
            sum += BLUR[row as usize] * BLUR[column as usize] * pixel(x + column, y + row);
        }
    }
    sum
}

/// Sobel's gradient over the 3 × 3 pixels from (x, y) on.
#[cube]
fn gradient(pixel: impl Fn(u32, u32) -> f32, x: u32, y: u32) -> f32 {
    let column = |x| pixel(x, y) + 2.0 * pixel(x, y + 1) + pixel(x, y + 2);
    let row = |y| pixel(x, y) + 2.0 * pixel(x + 1, y) + pixel(x + 2, y);
    (column(x + 2) - column(x)).hypot(row(y + 2) - row(y))
}

/// The pixel three to the left of (x, y) and three above it. The image's border repeats outward.
#[cube]
fn padded(image: &[u8], (width, height): (u32, u32), x: u32, y: u32) -> f32 {
    let (x, y) = (x.saturating_sub(3).min(width - 1), y.saturating_sub(3).min(height - 1));
    f32::from(image[y as usize * width as usize + x as usize])
}

#[cube(launch)]
fn edges(image: &[u8], size: (u32, u32), output: &mut [u8]) {
    let (left, top) = (CUBE_POS_X * TILE, CUBE_POS_Y * TILE);
    let sharp = Tile::new(TILE + 6, |x, y| padded(image, size, left + x, top + y));
    let soft = Tile::new(TILE + 2, |x, y| blur(|x, y| sharp.at(x, y), x, y));
    let strength = gradient(|x, y| soft.at(x, y), UNIT_POS_X, UNIT_POS_Y);
    if ABSOLUTE_POS_X < size.0 && ABSOLUTE_POS_Y < size.1 {
        output[ABSOLUTE_POS_Y as usize * size.0 as usize + ABSOLUTE_POS_X as usize] =
            strength as u8;
    }
}

fn find_edges(client: &ComputeClient, image: &GrayImage) -> cubecl::Result<Vec<u8>> {
    let (width, height) = image.dimensions();
    let (input, mut output) = (client.upload(image)?, client.empty(image.len())?);
    let grid = Grid::covering([width as usize, height as usize], CubeDim::new_2d(TILE, TILE));
    edges::launch(client, grid, &input, (width, height), &mut output)?;
    client.download(&output)
}

/// `image` would paint what a JPEG lacks grey, so this calls its decoder in strict mode.
fn decode_jpeg(file: &[u8], width: u32, height: u32) -> Result<DynamicImage, Box<dyn Error>> {
    let options = DecoderOptions::default().jpeg_set_out_colorspace(ColorSpace::RGB);
    let options = options.set_max_width(width as usize).set_max_height(height as usize);
    // Stray bytes among the headers do the picture no harm.
    let mut decoder =
        JpegDecoder::new_with_options(ZCursor::new(file), options.set_strict_mode(false));
    decoder.decode_headers()?;
    decoder.set_options(options.set_strict_mode(true));
    let mut image = RgbImage::new(width, height);
    let outcome = decoder.decode_into(&mut image);
    outcome.map_err(|error| format!("the JPEG is truncated or damaged: {error}"))?;
    Ok(image.into())
}

/// The picture upright, in grey, with whatever is transparent as white.
fn decode(file: &[u8]) -> Result<GrayImage, Box<dyn Error>> {
    let reader = ImageReader::new(Cursor::new(file)).with_guessed_format()?;
    let format = reader.format().ok_or("it is neither a PNG nor a JPEG")?;
    let mut decoder = reader.into_decoder()?;
    let (width, height) = decoder.dimensions();
    let outcome = Limits::default().reserve(decoder.total_bytes());
    outcome.map_err(|error| format!("{width} × {height} pixels are too large: {error}"))?;
    let orientation = decoder.orientation()?;
    let mut image = match format {
        ImageFormat::Jpeg => decode_jpeg(file, width, height)?,
        _ => DynamicImage::from_decoder(decoder)?,
    };
    image.apply_orientation(orientation);
    let image = image.to_luma_alpha8();
    Ok(GrayImage::from_fn(image.width(), image.height(), |x, y| {
        let [grey, alpha] = image[(x, y)].0.map(u32::from);
        [(255 - (255 - grey) * alpha / 255) as u8].into()
    }))
}

fn run(input: &Path, output: &Path) -> Result<(), Box<dyn Error>> {
    let image = std::fs::read(input).map_err(Into::into).and_then(|file| decode(&file));
    let image = image.map_err(|error| format!("cannot read {}: {error}", input.display()))?;
    if output.canonicalize().ok() == input.canonicalize().ok() {
        return Err(format!("{} is the input; name another output", output.display()).into());
    }
    let client = cubecl::default_client()?;
    let (pixels, (width, height)) = (find_edges(&client, &image)?, image.dimensions());
    image::save_buffer_with_format(
        output,
        &pixels,
        width,
        height,
        image::ColorType::L8,
        ImageFormat::Png,
    )
    .map_err(|error| format!("cannot write {}: {error}", output.display()))?;
    println!("Wrote {} ({width} × {height}) on {}", output.display(), client.info());
    Ok(())
}

fn main() -> ExitCode {
    let paths: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let outcome = match &paths[..] {
        [input] => run(input, &input.with_extension("edges.png")),
        [input, output] => run(input, output),
        _ => Err("usage: edges IMAGE [OUTPUT.png]".into()),
    };
    outcome.map_or_else(
        |error| {
            eprintln!("{error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

#[test]
fn tiles_give_what_the_same_functions_give_on_the_host() {
    let image = GrayImage::from_fn(37, 19, |x, y| [(x * x + 7 * y * y) as u8].into());
    let soft = |x, y| blur(|x, y| padded(&image, image.dimensions(), x, y), x, y);
    common::each_device(|client| {
        for ((x, y, _), actual) in image.enumerate_pixels().zip(find_edges(client, &image)?) {
            let expected = gradient(soft, x, y) as u8;
            assert!(actual.abs_diff(expected) <= 1, "({x}, {y}) is {actual}, not {expected}");
        }
        Ok(())
    });
}

#[test]
fn a_file_that_is_cut_short_is_an_error() {
    let colours = RgbImage::from_fn(64, 48, |x, y| [(x * y) as u8, (5 * x) as u8, y as u8].into());
    let colours = DynamicImage::from(colours);
    for image in [colours.grayscale(), colours] {
        for format in [ImageFormat::Jpeg, ImageFormat::Png] {
            let mut file = Vec::new();
            image.write_to(Cursor::new(&mut file), format).unwrap();
            let whole = image::load_from_memory(&file).unwrap().to_luma8();
            assert_eq!(decode(&file).unwrap(), whole);
            // The last bytes only mark the end.
            for len in (0..file.len() - 16).step_by(7) {
                assert!(decode(&file[..len]).is_err(), "{len} of {} bytes", file.len());
            }
            if format == ImageFormat::Jpeg {
                let part = &file[..file.len() - 100];
                for part in [part, &[part, &[0xff, 0xd9]].concat()] {
                    assert!(decode(part).unwrap_err().to_string().contains("truncated"));
                }
            }
        }
    }
}

#[test]
fn a_header_that_claims_too_many_pixels_is_an_error() {
    let file = b"\x89PNG\r\n\x1a\n\0\0\0\x0dIHDR\0\x03\x0d\x40\0\x03\x0d\x40\x08\0\0\0\0\
                 \xdc\x50\xd7\xd6\0\0\0\0IDAT";
    let error = decode(file).unwrap_err().to_string();
    assert!(error.contains("200000 × 200000 pixels are too large"), "{error}");
}

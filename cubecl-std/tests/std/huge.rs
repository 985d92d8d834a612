//! Tensors of more than 2^32 elements.

use cubecl::prelude::*;
use cubecl::std::*;

#[test]
#[ignore = "needs a CUDA GPU with 16 GiB"]
fn indices_past_32_bits_work() -> cubecl::Result<()> {
    let client = &cubecl::client("cuda")?;
    for [rows, columns] in [[65_552, 65_568], [65_539, 65_541]] {
        let pattern = |len, period| Vec::from_iter((0..len).map(|index| (index % period) as u8));
        let (down, across) = (pattern(rows, 127), pattern(columns, 113));
        let down_tensor = TensorHandle::upload(client, &down, &[rows, 1])?;
        let across_tensor = TensorHandle::upload(client, &across, &[columns])?;
        let row = |tensor: &TensorHandle, at| download::<u8>(client, &tensor.slice(0, at..=at)?);
        let plus = |values: &[u8], value| Vec::from_iter(values.iter().map(|x| x + value));

        let table = zip(client, &down_tensor, &across_tensor, ops::Add)?;
        let turned = copy(client, &table.transpose(0, 1)?)?;
        for at in [0, 40_000, rows - 1] {
            assert!(row(&table, at)? == plus(&across, down[at]), "row {at}");
            assert!(row(&turned, at)? == plus(&down, across[at]), "column {at}");
        }
        drop(turned);

        let sum = |values: &[u8]| values.iter().map(|&x| usize::from(x)).sum::<usize>();
        let (down_sum, across_sum) = (sum(&down), sum(&across));
        let wrapping = Scan::new(ops::Add, 0).dtype(DType::U8);
        let sums = wrapping.run(client, &table)?;
        let expected = across.iter().map(|&x| (down_sum + rows * usize::from(x)) as u8);
        assert!(row(&sums, rows - 1)?.into_iter().eq(expected));
        drop(sums);
        let sums = wrapping.run(client, &table.reshape(&[table.len()])?)?;
        assert_eq!(row(&sums, table.len() - 1)?, [(columns * down_sum + rows * across_sum) as u8]);
    }
    Ok(())
}

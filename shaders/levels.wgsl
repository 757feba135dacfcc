// The rows that all blocks have at one depth of their hierarchies. The kernel declares `levels: array<Level>`.

// Where one block's level ends: among the rows of all blocks at that depth, and among the block's own rows.
struct Level {
    end: u32,
    row_end: u32,
}

struct Place {
    block: u32,
    // Counted from the block's first.
    row: u32,
}

fn task_end(task: u32) -> u32 {
    return levels[task].end;
}

fn find_row(depth: u32, block_count: u32, index: u32) -> Place {
    let block = find_task(depth * block_count, block_count, index);
    let level = levels[depth * block_count + block];
    return Place(block, level.row_end - (level.end - index));
}

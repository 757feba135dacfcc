// Lets one dispatch cover a table of tasks of any sizes. The kernel defines `task_end(task)`: where that task's items
// end among those of all.

// The task that an item belongs to, among `count` tasks from `first` on, and counted from there.
fn find_task(first: u32, count: u32, item: u32) -> u32 {
    var low = 0u;
    var high = count - 1u;
    while low < high {
        let middle = (low + high) / 2u;
        if task_end(first + middle) > item {
            high = middle;
        } else {
            low = middle + 1u;
        }
    }
    return low;
}

// Where a task's items start, in a table that is searched from 0.
fn task_start(task: u32) -> u32 {
    if task == 0u {
        return 0u;
    }
    return task_end(task - 1u);
}

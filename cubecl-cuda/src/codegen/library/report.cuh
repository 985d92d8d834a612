// Report
// Where panics and prints go, and which launch this is.
struct Report {
    u32* words;
    u32 tag[2];
};

// write_argument
template <class T> DEVICE void write_argument(u32*& words, T value) {
    u64 bits = 0;
    memcpy(&bits, &value, sizeof value);
    *reinterpret_cast<u64*>(words) = bits;
    words += 2;
}

// stop
// Barriers and shuffles do not wait for a unit that has exited. `trap` would poison the context.
[[noreturn]] DEVICE void stop() {
    asm volatile("exit;" ::: "memory");
    __builtin_unreachable();
}

// panic
// Inline, since a call would put moves on the path that does not fail.
template <class... T> DEVICE void panic(Report report, u32 message, T... arguments) {
    if (atomicExch(report.words + $FAULT, 1) == 0) {
        report.words[$FAULT_TAG] = report.tag[0];
        report.words[$FAULT_TAG + 1] = report.tag[1];
        report.words[$FAULT_MESSAGE] = message;
        report.words[$FAULT_CUBE] = blockIdx.x;
        report.words[$FAULT_CUBE + 1] = blockIdx.y;
        report.words[$FAULT_CUBE + 2] = blockIdx.z;
        report.words[$FAULT_UNIT] = threadIdx.x;
        u32* words = report.words + $FAULT_ARGS;
        (write_argument(words, arguments), ...);
    }
}

// PanicNote
// The message is 0 until the unit panics, and then one more than its id.
template <int N> struct PanicNote {
    u32 message;
    u64 arguments[N];
};

// note_panic
template <int N, class... T> DEVICE void note_panic(PanicNote<N>& note, u32 message, T... arguments) {
    note.message = message + 1;
    u64* next = note.arguments;
    (memcpy(next++, &arguments, sizeof arguments), ...);
}

// report_note
template <int N, class... T> DEVICE void report_note(Report report, PanicNote<N> note, T... arguments) {
    if constexpr (sizeof...(T) < N) report_note(report, note, arguments..., note.arguments[sizeof...(T)]);
    else if (note.message != 0) panic(report, note.message - 1, arguments...);
}

// any_panic
DEVICE bool any_panic(Report report) { return atomic_load(report.words + $FAULT) != 0; }

// print
template <class... T> DEVICE void print(Report report, u32 message, T... arguments) {
    constexpr u32 size = $PRINT_HEADER + 2 * sizeof...(T), capacity = $PRINT_CAPACITY;
    u32* const used = report.words + $PRINT_USED;
    const u32 at = atomic_load(used) < capacity ? atomicAdd(used, size) : capacity;
    if (at + size > capacity) {
        atomicAdd(report.words + $PRINT_DROPPED, 1);
        return;
    }
    u32* words = report.words + $PRINTS + at;
    *words++ = message + 1;
    *words++ = report.tag[0];
    (write_argument(words, arguments), ...);
}

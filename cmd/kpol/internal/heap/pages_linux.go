package heap

import (
	"runtime/debug"
	"syscall"
)

// useHugePages asks for huge pages under the next size bytes of heap. Many kernels give them only
// on request, and page faults are otherwise a fifth of a short run. The collector must be off.
func useHugePages(size int) {
	if !canMap(2 * size) {
		return
	}
	// A block on new memory is never touched, and so costs none. Once freed, it is what the heap grows
	// into. Go clears the whole of a block that overlaps used memory, hence small ones.
	const block = 32 << 20
	for range size / block {
		_ = syscall.Madvise(make([]byte, block), syscall.MADV_HUGEPAGE) // it is only advice
	}
	debug.FreeOSMemory()
}

// canMap asks the kernel first, since Go cannot survive a refusal on a small or strict machine.
func canMap(size int) bool {
	block, err := syscall.Mmap(-1, 0, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
	return err == nil && syscall.Munmap(block) == nil
}

package heap

import (
	"runtime/debug"
	"syscall"
)

// useHugePages asks for huge pages under the next size bytes of heap. Many kernels give
// them only on request, and page faults are otherwise a fifth of a short run.
func useHugePages(size int) {
	for size > 0 && !canMap(size) {
		size /= 8
	}
	// The block is never touched, so it costs no memory. Once freed, it is what the heap grows into.
	_ = syscall.Madvise(make([]byte, size), syscall.MADV_HUGEPAGE) // it is only advice
	debug.FreeOSMemory()
}

// canMap asks the kernel first, since Go cannot survive a refusal on a small or strict machine.
func canMap(size int) bool {
	block, err := syscall.Mmap(-1, 0, 2*size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
	return err == nil && syscall.Munmap(block) == nil
}

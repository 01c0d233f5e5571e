package source

import (
	"io/fs"
	"math"
	"os"
	"reflect"
	"runtime/debug"
	"slices"
	"sync"
	"syscall"
)

// localFileSystems are ext4, XFS, Btrfs, tmpfs and overlays. On a network, faults
// would fetch a page or a few at a time.
var localFileSystems = []uint32{0xef53, 0x58465342, 0x9123683e, 0x01021994, 0x794c7630}

// A Mapper shows a file where it lies in the kernel's cache, which saves a copy that
// costs as much as scanning. It is safe for concurrent use.
type Mapper struct {
	file   *os.File
	info   fs.FileInfo
	mapped []byte
	text   []byte // in mapped, before the zeros

	mu    sync.Mutex
	shown int // bytes since pages were last dropped
	// Those bytes lie between these offsets in mapped.
	from, to int
}

// Linux maps the pages around a fault too, within this alignment.
const faultSize = 2 << 20

// Dropping pages interrupts the other cores, so a Mapper waits until it has shown this much.
const mostShown = 4 << 20

// Mapper returns nil unless the text is Plain and on a local disk. It shows zeros in place of
// the text's last padding bytes. The caller closes it before the Stream.
func (s *Stream) Mapper(padding int) *Mapper {
	file, isFile := s.stored.ReadCloser.(*os.File)
	_, size, isPlain := s.Plain()
	if !isPlain || !isFile || size <= int64(padding) || s.bomSize+size > math.MaxInt || AddressesAreLimited() {
		return nil
	}
	var system syscall.Statfs_t
	info, err := file.Stat()
	if err != nil || syscall.Fstatfs(int(file.Fd()), &system) != nil || !slices.Contains(localFileSystems, uint32(system.Type)) {
		return nil
	}
	mapped, err := syscall.Mmap(int(file.Fd()), 0, int(s.bomSize+size), syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_NORESERVE)
	if err != nil {
		return nil
	}
	// A file that faults bring into the cache would lie there in small pages, which take four times as long to map.
	_ = syscall.Madvise(mapped, syscall.MADV_HUGEPAGE)
	end := len(mapped) - padding
	m := &Mapper{file: file, info: info, mapped: mapped, text: mapped[s.bomSize:end:len(mapped)]}
	if !survivesFaults(func() { clear(mapped[end:]) }, m.isUnchanged) {
		m.Close()
		return nil
	}
	return m
}

// AddressesAreLimited reports whether a mapping would take room from the heap, as under ulimit -v.
func AddressesAreLimited() bool {
	return slices.ContainsFunc([]int{syscall.RLIMIT_AS, syscall.RLIMIT_DATA}, func(resource int) bool {
		var limit syscall.Rlimit
		return syscall.Getrlimit(resource, &limit) != nil || limit.Cur != math.MaxUint64
	})
}

// With calls use with the text from offset on, of which it reads about size bytes. The zeros
// are in the text's capacity. With reports whether use saw the file as it was. If another process
// changes the file, use may see anything or be stopped anywhere, so its work must then be dropped.
func (m *Mapper) With(offset, size int64, use func(text []byte)) (isSound bool) {
	if m == nil || offset >= int64(len(m.text)) || !m.isUnchanged() {
		return false
	}
	text := m.text[offset:]
	defer m.dropPages(len(m.mapped)-cap(text), int(size))
	return survivesFaults(func() { use(text) }, m.isUnchanged) && m.isUnchanged()
}

// dropPages keeps what has been shown from counting as the process's memory.
func (m *Mapper) dropPages(offset, size int) {
	m.mu.Lock()
	if m.shown == 0 {
		m.from, m.to = offset, offset
	}
	m.from, m.to, m.shown = min(m.from, offset), max(m.to, offset+size), m.shown+size
	from, to, isDue := m.from, m.to, m.shown >= mostShown
	if isDue {
		m.shown = 0
	}
	m.mu.Unlock()
	zeros := len(m.mapped) - cap(m.text) + len(m.text)
	from, to = from-from%faultSize, min(to-to%faultSize+faultSize, zeros-zeros%os.Getpagesize())
	if isDue && from < to {
		// The call is raw because it is brief, but long enough for Go to hand the core to another thread.
		_, _, _ = syscall.RawSyscall(syscall.SYS_MADVISE, reflect.ValueOf(m.mapped[from:]).Pointer(), uintptr(to-from), syscall.MADV_DONTNEED)
	}
}

// Close removes the mapping, if there is one.
func (m *Mapper) Close() {
	if m != nil {
		_ = syscall.Munmap(m.mapped)
	}
}

func (m *Mapper) isUnchanged() bool {
	now, err := m.file.Stat()
	return err == nil && now.Size() == m.info.Size() && now.ModTime().Equal(m.info.ModTime())
}

// survivesFaults reports whether run ended. It lets a panic pass that neither a failed
// read of a page nor a change of the file explains.
func survivesFaults(run func(), isUnchanged func() bool) (ended bool) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		reason := recover()
		if _, isFault := reason.(interface{ Addr() uintptr }); reason != nil && !isFault && isUnchanged() {
			panic(reason)
		}
	}()
	run()
	return true
}

package source

import (
	"io/fs"
	"os"
	"runtime/debug"
	"slices"
	"syscall"
)

// localFileSystems are ext4, XFS, Btrfs, tmpfs and overlays. On a network, faults
// would fetch a page or a few at a time.
var localFileSystems = []uint32{0xef53, 0x58465342, 0x9123683e, 0x01021994, 0x794c7630}

// A Mapper shows stretches of a file where they lie in the kernel's cache, which
// saves a copy that costs as much as scanning. It is safe for concurrent use.
type Mapper struct {
	file  *os.File
	info  fs.FileInfo
	start int64 // of the text
}

// Mapper returns nil unless the text is Plain and on a local disk. It serves until Close.
func (s *Stream) Mapper() *Mapper {
	file, isFile := s.stored.ReadCloser.(*os.File)
	if _, _, isPlain := s.Plain(); !isPlain || !isFile {
		return nil
	}
	var system syscall.Statfs_t
	info, err := file.Stat()
	if err != nil || syscall.Fstatfs(int(file.Fd()), &system) != nil || !slices.Contains(localFileSystems, uint32(system.Type)) {
		return nil
	}
	return &Mapper{file, info, s.bomSize}
}

// With calls use with size bytes of the text from offset on, which it may change but
// not keep. It reports whether use saw the file as it was. If another process changes
// the file, use may see anything or be stopped anywhere, so its work must then be dropped.
func (m *Mapper) With(offset, size int64, use func(text []byte)) (isSound bool) {
	offset += m.start
	before := offset % int64(os.Getpagesize())
	if !m.isUnchanged() {
		return false
	}
	mapped, err := syscall.Mmap(int(m.file.Fd()), offset-before, int(before+size), syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE)
	if err != nil {
		return false
	}
	defer func() { _ = syscall.Munmap(mapped) }()
	return survivesFaults(func() { use(mapped[before:]) }, m.isUnchanged) && m.isUnchanged()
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

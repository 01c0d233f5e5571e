package source

import (
	"io/fs"
	"os"
	"reflect"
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

// A View is one goroutine's use of a Mapper. It keeps a mapping for many stretches, since
// making or removing one holds up the whole process.
type View struct {
	mapper *Mapper
	mapped []byte
	offset int64 // of mapped in the file
}

const viewSize = 32 << 20

// View returns a new one, which the caller closes. That of a nil Mapper shows nothing.
func (m *Mapper) View() *View { return &View{mapper: m} }

// With calls use with size bytes of the text from offset on, which it may change but
// not keep. It reports whether use saw the file as it was. If another process changes
// the file, use may see anything or be stopped anywhere, so its work must then be dropped.
func (v *View) With(offset, size int64, use func(text []byte)) (isSound bool) {
	m := v.mapper
	if m == nil || !m.isUnchanged() || v.cover(m.start+offset, size) != nil {
		return false
	}
	defer v.dropPages()
	text := v.mapped[m.start+offset-v.offset:][:size:size]
	return survivesFaults(func() { use(text) }, m.isUnchanged) && m.isUnchanged()
}

func (v *View) cover(offset, size int64) (err error) {
	if v.offset <= offset && offset+size <= v.offset+int64(len(v.mapped)) {
		return nil
	}
	v.Close()
	v.offset = offset - offset%int64(os.Getpagesize())
	v.mapped, err = syscall.Mmap(int(v.mapper.file.Fd()), v.offset, int(offset-v.offset+max(size, viewSize)),
		syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_NORESERVE)
	return err
}

// dropPages undoes what was written, and keeps the file from counting as the process's memory.
// The call is raw because it is brief, but long enough for Go to hand the core to another thread.
func (v *View) dropPages() {
	_, _, errno := syscall.RawSyscall(syscall.SYS_MADVISE, reflect.ValueOf(v.mapped).Pointer(), uintptr(len(v.mapped)), syscall.MADV_DONTNEED)
	if errno != 0 {
		v.Close()
	}
}

// Close removes the mapping.
func (v *View) Close() {
	_ = syscall.Munmap(v.mapped)
	v.mapped = nil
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

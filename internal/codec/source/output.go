package source

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// CreateOptions configures Create.
type CreateOptions struct {
	Inputs []File    // files that must not be overwritten
	Jobs   int       // cores for compression; 0 means all
	Stdout io.Writer // what "-" stands for
	// ReplaceRecording skips the check of what the file holds now. It is for
	// names that a program has chosen, never for one from a command line.
	ReplaceRecording bool
	// IsEarlierCopy, if set, is asked about a trace that another program wrote. It
	// reports whether that has nothing which the inputs do not, and so may be replaced.
	IsEarlierCopy func(File) bool
}

// An Output is a file being written. It appears under its name only on Commit.
// It is for one goroutine at a time.
type Output struct {
	ctx        context.Context
	name       string // as the user gave it
	buffer     *bufio.Writer
	compressor io.WriteCloser // nil for plain output
	sink       sink
	file       *os.File // nil for standard output
	target     string   // what file is renamed to; "" if it is written directly
	replaces   existing
	head       []byte // the first headSize bytes written
	block      []byte // for Reuse
	done       bool
}

// Create starts an output file, compressed if path ends in ".gz" or ".zst".
// Standard output ("-"), devices and FIFOs are written directly. The errors of
// Create and of the Output name the file.
//
// Every output file goes through Create, which holds the rules for replacing
// one: an input, a recording or a read-only file is refused, and any other file
// keeps its mode and group. A new file follows the umask.
func Create(ctx context.Context, path string, opts CreateOptions) (*Output, error) {
	o := &Output{ctx: ctx, name: path}
	var err error
	if path == "-" {
		o.name = "standard output"
		err = o.openStdout(opts)
	} else {
		err = o.openFile(path, opts)
	}
	if err == nil {
		o.compressor, err = newCompressor(path, &o.sink, opts.Jobs)
	}
	if err != nil {
		o.Abort()
		return nil, o.named(err)
	}
	if o.compressor != nil {
		o.buffer = bufio.NewWriter(o.compressor) // it has a large buffer of its own
	} else {
		o.buffer = bufio.NewWriterSize(&o.sink, 64<<10)
	}
	return o, nil
}

func (o *Output) openStdout(opts CreateOptions) error {
	if opts.Stdout == nil {
		return errors.New("not available here: name a file")
	}
	o.sink.w = opts.Stdout
	if file, ok := opts.Stdout.(interface{ Stat() (fs.FileInfo, error) }); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			return refuseInput(info, opts.Inputs)
		}
	}
	return nil
}

var errURLOutput = errors.New("outputs cannot go to a bucket: name a local path with -o")

func (o *Output) openFile(path string, opts CreateOptions) error {
	info, err := os.Stat(path)
	switch {
	case path == "":
		return errors.New("the name is empty")
	case IsURL(path):
		return errURLOutput
	case err == nil && info.IsDir(), os.IsPathSeparator(path[len(path)-1]):
		return errors.New("it is a folder: name a file")
	case errors.Is(err, fs.ErrNotExist):
		return o.openTemp(path, 0o666)
	case err != nil:
		return err
	}
	if err := refuseInput(info, opts.Inputs); err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		o.file, err = os.OpenFile(path, os.O_WRONLY, 0)
		o.sink.w = o.file
		return err
	}
	return o.openReplacement(path, info, opts)
}

func (o *Output) openReplacement(path string, info fs.FileInfo, opts CreateOptions) error {
	// Replace the file that a link points to, and keep the link.
	path, err := filepath.EvalSymlinks(path)
	if err == nil && !opts.ReplaceRecording {
		o.replaces, err = inspect(path)
	}
	if o.replaces.recording == aTrace && opts.IsEarlierCopy != nil && opts.IsEarlierCopy(Local(path)) {
		o.replaces = existing{}
	}
	if err := cmp.Or(err, o.replaces.refuseRecording(), refuseReadOnly(path, info)); err != nil {
		return err
	}
	if err := o.openTemp(path, 0o600); err != nil {
		return err
	}
	copyAccess(o.file.Name(), info)
	return nil
}

func (o *Output) openTemp(target string, mode fs.FileMode) error {
	dir, _ := filepath.Split(target) // not cleaned: "link/.." is the OS's to resolve
	file, err := os.OpenFile(dir+temporaryName(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return explainMissingFolder(err, dir)
	}
	o.file, o.sink.w, o.target = file, file, target
	return nil
}

func (o *Output) named(err error) error {
	return fmt.Errorf("write %s: %w", o.name, cause(err))
}

// check returns the reason, if any, why no more can be written.
func (o *Output) check() error {
	if o.done {
		return fs.ErrClosed
	}
	select {
	case <-o.ctx.Done():
		return o.ctx.Err()
	default:
		return o.sink.failure()
	}
}

// Write implements io.Writer. It fails once the context is cancelled.
func (o *Output) Write(p []byte) (int, error) {
	if err := o.check(); err != nil {
		return 0, o.named(err)
	}
	o.head = append(o.head, p[:min(len(p), headSize-len(o.head))]...)
	n, err := o.buffer.Write(p)
	if err != nil {
		return n, o.named(err)
	}
	return n, nil
}

// Commit finishes the file and gives it its name. If it fails, nothing is left
// behind and any earlier file of that name is untouched.
func (o *Output) Commit() error {
	if err := o.finish(); err != nil {
		o.Abort()
		return o.named(err)
	}
	o.done = true
	return nil
}

func (o *Output) finish() error {
	if err := cmp.Or(o.check(), o.replaces.refuseOtherKind(o.head)); err != nil {
		return err
	}
	if err := o.buffer.Flush(); err != nil {
		return err
	}
	if err := o.closeCompressor(); err != nil {
		return err
	}
	if err := o.check(); err != nil || o.file == nil {
		return err
	}
	if err := o.file.Close(); err != nil || o.target == "" {
		return err
	}
	return os.Rename(o.file.Name(), o.target)
}

func (o *Output) closeCompressor() error {
	compressor := o.compressor
	if compressor == nil {
		return nil
	}
	o.compressor = nil
	return compressor.Close()
}

// Abort discards the output. After Commit or Abort it does nothing.
func (o *Output) Abort() {
	if o.done {
		return
	}
	o.done = true
	o.sink.fail(fs.ErrClosed) // no trailer may make a partial stream look whole
	if o.file != nil {
		_ = o.file.Close() // first, to release a write that is blocked on a FIFO
	}
	_ = o.closeCompressor()
	if o.target != "" {
		_ = os.Remove(o.file.Name())
	}
}

package source

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// A ForeignError says that a file is in a known format other than a trace's.
type ForeignError struct {
	Format string // such as "XPlane profile"
	Advice string // the next step
}

func (e *ForeignError) Error() string {
	return "not a PyTorch profiler trace (" + e.Format + "): " + e.Advice
}

const giveTheTrace = "pass the file that torch.profiler's export_chrome_trace wrote"

// PyTorch writes these both as pickles and as JSON.
var (
	FlightRecorderDump = ForeignError{"flight-recorder dump", "analyse it with torchfrtrace, or " + giveTheTrace}
	MemorySnapshot     = ForeignError{"memory snapshot", "open it at pytorch.org/memory_viz, or " + giveTheTrace}
)

// OtherDatabase is a SQLite file that is no export of Nsight Systems.
var OtherDatabase = ForeignError{"SQLite database", "only the exports of Nsight Systems are read; open one of rocprof or msprof with that tool, or " + giveTheTrace}

// foreignFormats are tried in order, first by content and then by suffix.
var foreignFormats = []struct {
	ForeignError
	matches  func(head []byte) bool
	suffixes []string
}{
	{
		ForeignError{"Nsight Systems report", "export it with nsys export --type sqlite FILE, and pass the .sqlite file"},
		startsWith("NVIDIA Tegra Profiler Report"), []string{".nsys-rep", ".qdrep", ".qdstrm"},
	},
	{OtherDatabase, startsWith("SQLite format 3\x00"), nil},
	{FlightRecorderDump, holding(isPickle, "pg_config", "pg_status", "comm_lib_version", "nccl_comm_state", "profiling_name"), nil},
	{MemorySnapshot, holding(isPickle, "segments", "device_traces"), nil},
	{
		ForeignError{"Python pickle", "if it holds CUDA-graph annotations, pass it to annotate with -a"},
		isPickle, []string{".pkl", ".pickle"},
	},
	{ForeignError{"file from torch.save", giveTheTrace}, isTorchSave, nil},
	{
		ForeignError{"zip archive", "if it holds traces, unpack it with unzip and pass the folder"},
		isZip, nil,
	},
	{ForeignError{"tar archive", "unpack it with tar -xf and pass the folder"}, isTar, []string{".tar"}},
	{ForeignError{"xz data", "decompress it with xz -d; gzip and zstd are read directly"}, startsWith("\xfd7zXZ\x00"), nil},
	{ForeignError{"bzip2 data", "decompress it with bzip2 -d; gzip and zstd are read directly"}, isBzip2, nil},
	{ForeignError{"HTML page", "if it was downloaded, the link gave a sign-in or preview page: fetch the raw file"}, isHTML, nil},
	{
		ForeignError{"Git LFS pointer", "fetch the real file with git lfs pull"},
		startsWith("version https://git-lfs.github.com/spec/"), nil,
	},
	{ForeignError{"macOS metadata", "pass the file of the same name without ._"}, startsWith("\x00\x05\x16\x07"), nil},
	{ForeignError{"Parquet table", "query it with DuckDB or pandas, or " + giveTheTrace}, startsWith("PAR1"), nil},
	{ForeignError{"TensorBoard event log", "open it with TensorBoard, or " + giveTheTrace}, isTensorBoardLog, nil},
	{ForeignError{"XPlane profile", "open it with XProf, or " + giveTheTrace}, isXPlane, nil},
}

// OpenAny is Open for content of any format. It also returns the first kilobyte
// of that content, which is valid until the first Read.
func (f File) OpenAny() (*Stream, []byte, error) { return f.openText() }

// RefuseForeign returns a *ForeignError for a file that starts with head, if it
// is in a known format other than JSON.
func RefuseForeign(path string, head []byte) error {
	if foreign := recognise(path, head); foreign != nil {
		return foreign
	}
	return nil
}

// recognise names the foreign format of a file that starts with head, or
// returns nil.
func recognise(path string, head []byte) *ForeignError {
	if len(head) == 0 || looksLikeJSON(head) && !isTar(head) {
		return nil
	}
	for _, format := range foreignFormats {
		if format.matches(head) {
			return &format.ForeignError
		}
	}
	for _, format := range foreignFormats {
		if slices.Contains(format.suffixes, Suffix(path)) {
			return &format.ForeignError
		}
	}
	return nil
}

const jsonSpace = " \t\r\n"

// looksLikeJSON checks two tokens, because a Perfetto trace whose first packet
// has 123 bytes starts with "\n{", just as Kineto's JSON does.
func looksLikeJSON(head []byte) bool {
	head = bytes.TrimLeft(head, jsonSpace)
	if len(head) == 0 {
		return true
	}
	next := bytes.TrimLeft(head[1:], jsonSpace)
	return (head[0] == '{' || head[0] == '[') && (len(next) == 0 || strings.IndexByte(`"{}[]`, next[0]) >= 0)
}

func startsWith(magics ...string) func([]byte) bool {
	return func(head []byte) bool {
		return slices.ContainsFunc(magics, func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) })
	}
}

var (
	isPickle = startsWith("\x80\x02", "\x80\x03", "\x80\x04", "\x80\x05")
	isZip    = startsWith("PK\x03\x04", "PK\x05\x06")

	isTorchSave = holding(isZip, "/data.pkl")
)

// holding narrows a format to the files whose start has one of the words.
func holding(isFormat func([]byte) bool, words ...string) func([]byte) bool {
	return func(head []byte) bool {
		return isFormat(head) && slices.ContainsFunc(words, func(word string) bool { return bytes.Contains(head, []byte(word)) })
	}
}

// isTensorBoardLog looks for the version string in the first record.
func isTensorBoardLog(head []byte) bool {
	return bytes.Contains(head[:min(len(head), 48)], []byte("brain.Event:"))
}

func isTar(head []byte) bool {
	const magicOffset = 257
	return len(head) > magicOffset && startsWith("ustar\x0000", "ustar  \x00")(head[magicOffset:])
}

func isBzip2(head []byte) bool {
	return len(head) > 3 && string(head[:3]) == "BZh" && '1' <= head[3] && head[3] <= '9'
}

func isHTML(head []byte) bool {
	head = bytes.ToLower(bytes.TrimLeft(head, jsonSpace))
	return bytes.HasPrefix(head, []byte("<")) && (bytes.Contains(head, []byte("<html")) || bytes.Contains(head, []byte("<!doctype html")))
}

var isXPlane = holding(isProtobufList, "/host:", "/device:")

// IsPerfetto reports whether a file that starts with head is in Perfetto's protobuf format.
func IsPerfetto(head []byte) bool {
	return !looksLikeJSON(head) && isProtobufList(head) && !isXPlane(head)
}

// isProtobufList looks for binary data that is a chain of packets: protobuf field
// 1, each with its length, and any other fields after the first. Neither Perfetto's
// format nor XPlane has a magic number.
func isProtobufList(head []byte) bool {
	const packetTag = 0x0a
	if !slices.ContainsFunc(head, func(c byte) bool { return c < '\t' }) {
		return false
	}
	if head[0] != packetTag {
		return false
	}
	for len(head) > 0 {
		_, _, size := protowire.ConsumeField(head)
		if size < 0 { // only a packet is long enough to run past the head
			return head[0] == packetTag && errors.Is(protowire.ParseError(size), io.ErrUnexpectedEOF)
		}
		head = head[size:]
	}
	return true
}

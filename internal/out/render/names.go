package render

import (
	"bytes"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"github.com/kinetrace/kinetrace/internal/base/lazy"
	"github.com/kinetrace/kinetrace/internal/base/safetext"
)

var (
	// signature matches the start of a C++ function, but not "aten::add",
	// "Memcpy HtoD (Pinned -> Device)" or "model.py(12): forward".
	signature = lazy.Regexp(`^(void |\(anonymous namespace\)|[\w:]+(<|\([A-Za-z_(]))`)
	word      = lazy.Regexp(`\b[A-Za-z_]\w*`)
	// filler matches template arguments that say nothing of what a kernel does.
	filler = lazy.Regexp(`^(.{1,2}|true|false|void|bool|char|short|int|long|float|double|unsigned|signed|const|decltype|` +
		`(?i:half|bfloat16|complex|array|tuple|pair)|Float8\w*|__\w+|\w+_t|gpu_kernel_impl\w*|(Binary|[AB]?Unary)Functor|ReduceOp|` +
		`TensorList\w*Metadata|\w*OffsetCalculator|(Load|Store)With\w+|OpaqueType|enable_\w+)$`)
	noise = strings.NewReplacer("(anonymous namespace)::", "", "::operator()() const", "", "::operator()", "", " >", ">")
)

// shortName cuts a name to width, giving up first what says least: the return
// type, namespaces and parameters, then template arguments but for the one
// that names the work, then the name of the generic kernel around that.
func shortName(name string, width int) string {
	const readable = 40 // a name this short is as likely a user's label as a signature
	if widthOf(name) <= min(width, readable) && !strings.HasPrefix(name, "void ") {
		return name
	}
	name = compact(name)
	if widthOf(name) <= width {
		return name
	}
	base, arguments, isTemplate := strings.Cut(name, "<")
	if !isTemplate || !signature().MatchString(name) {
		return cutRight(name, width)
	}
	functor := tellingWord(arguments)
	if functor == "" {
		return cutRight(name, width)
	}
	if strings.TrimSuffix(base, "2") == "Kernel" { // CUTLASS's wrapper
		return cutRight(functor, width)
	}
	const leastBase = 7
	base = cutRight(base, max(width-len(functor)-2, leastBase))
	return cutRight(base+"<"+functor+">", width)
}

// traceSuffix matches the endings that all traces share.
var traceSuffix = lazy.Regexp(`(\.(pt|trace|json|gz|zst))+$`)

// shortPath cuts a path to width, giving up first its suffixes, then its outer
// folders, then the middle of the file's name.
func shortPath(path string, width int) string {
	if widthOf(path) <= width {
		return path
	}
	path = traceSuffix().ReplaceAllLiteralString(path, ellipsis)
	if widthOf(path) <= width {
		return path
	}
	name := path[strings.LastIndexAny(path, `/\`)+1:]
	switch {
	case widthOf(name) < width:
		return cutLeft(path, width)
	case widthOf(name) == width:
		return name
	}
	name = strings.TrimSuffix(name, ellipsis)
	head := prefix(name, 2*width/3)
	return head + cutLeft(name[len(head):], width-widthOf(head))
}

func tellingWord(arguments string) string {
	for _, w := range word().FindAllString(arguments, -1) {
		if !filler().MatchString(w) {
			return w
		}
	}
	return ""
}

// compact returns a C++ signature's bare name and template arguments, and any
// other name as it is.
func compact(name string) string {
	if strings.HasPrefix(name, "_Z") && len(name) < 1<<13 {
		name = safetext.Escape(demangle.Filter(name, demangle.MaxLength(14)))
	}
	if strings.HasPrefix(name, "enumerate(") { // PyTorch's range around a fetch only looks like a signature
		return name[strings.IndexByte(name, '#')+1:]
	}
	if !signature().MatchString(name) {
		return name
	}
	var out []byte
	var starts []int // where the current qualified name began, for each enclosing template
	start, skipping := 0, 0
	s := noise.Replace(name)
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case c == '(' || c == '{':
			skipping++
		case c == ')' || c == '}':
			skipping = max(skipping-1, 0)
		case skipping > 0:
		case strings.HasPrefix(s[i:], "::{"): // a lambda goes by its function's name
			i++
		case strings.HasPrefix(s[i:], "::"):
			i++
			if !bytes.HasSuffix(out, []byte(">")) || len(starts) == 0 {
				out = out[:start]
			} else {
				out = append(out, "::"...)
			}
		case c == ' ' && len(starts) == 0:
			if rest := s[i+1:]; rest == "const" || strings.HasPrefix(rest, "[") {
				return string(out)
			}
			out, start = out[:0], 0 // that was the return type
		default:
			out = append(out, c)
			if c == '<' {
				starts = append(starts, start)
			}
			if c == '>' && len(starts) > 0 {
				start, starts = starts[len(starts)-1], starts[:len(starts)-1]
			} else if !isWordByte(c) {
				start = len(out)
			}
		}
	}
	if len(out) == 0 {
		return name
	}
	return string(out)
}

func isWordByte(c byte) bool {
	return c == '_' || c >= '0' && c <= '9' || c >= 'A' && c <= 'Z' || c >= 'a' && c <= 'z'
}

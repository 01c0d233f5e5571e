package pickle

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/kinetrace/kinetrace/internal/base/lazy"
)

// An object stands for a class or function, or for the result of calling one
// that is not on the allow-list.
type object struct {
	class    string
	instance bool
	args     []any
	state    any
}

// latin1 is a bytes value as protocols 0 to 2 store it, one rune for each byte.
// It is decoded only when written, where the limit on expansion bounds the work.
type latin1 string

// aliases gives one name to what Python and NumPy spell in several ways, and
// names the class that a private constructor makes.
var aliases = map[string]string{
	"builtins.long":                       "builtins.int",
	"builtins.unicode":                    "builtins.str",
	"builtins.xrange":                     "builtins.range",
	"numpy.core.multiarray.scalar":        "numpy.generic",
	"numpy._core.multiarray.scalar":       "numpy.generic",
	"numpy.core.multiarray._reconstruct":  "numpy.ndarray",
	"numpy._core.multiarray._reconstruct": "numpy.ndarray",
	"numpy.core.numeric._frombuffer":      "numpy.ndarray",
	"numpy._core.numeric._frombuffer":     "numpy.ndarray",
	"torch._utils._rebuild_tensor_v2":     "torch.Tensor",
	"torch._utils._rebuild_tensor_v3":     "torch.Tensor",
	"torch._utils._rebuild_parameter":     "torch.nn.Parameter",
}

var torchDtype = lazy.Regexp(`^torch\.(bool|(b?float|b?complex|q?u?int|bits)\d\w*)$`)

// global returns what stands for a name in a module. Nothing is imported.
func global(moduleValue, nameValue any) (any, error) {
	module, isModule := moduleValue.(string)
	name, isName := nameValue.(string)
	if !isModule || !isName || len(module)+len(name) >= maxNameBytes {
		return nil, fmt.Errorf("a class name is not a string within the limit of %d bytes", maxNameBytes)
	}
	switch module {
	case "__builtin__":
		module = "builtins"
	case "copy_reg":
		module = "copyreg"
	}
	class := module + "." + name
	if torchDtype().MatchString(class) {
		return class, nil
	}
	if alias, ok := aliases[class]; ok {
		class = alias
	}
	return &object{class: class}, nil
}

// setState is Python's __setstate__. The attributes of a container are dropped.
func setState(target, state any) error {
	switch target := target.(type) {
	case *object:
		target.state = state
	case *dict, *list:
	default:
		return errors.New("state is given to something that is not an object")
	}
	return nil
}

// call returns what stands for the result of a call. Nothing is run.
func call(callable any, args []any) (any, error) {
	callee, ok := callable.(*object)
	if !ok {
		return nil, errors.New("a call of something that is not a class or function")
	}
	if !callee.instance {
		value := allowed(callee.class, args)
		if o, ok := value.(*object); ok && len(o.class) > maxNameBytes { // getattr makes names longer
			return nil, fmt.Errorf("a class name is longer than the limit of %d bytes", maxNameBytes)
		}
		if value != nil {
			return value, nil
		}
	}
	return &object{class: callee.class, instance: true, args: args}, nil
}

// allowed is the allow-list. It returns what a call stands for, or nil. Arguments
// can be shared by any number of calls, so it never copies or walks one.
func allowed(class string, args []any) any {
	first := argument[any](args, 0)
	switch class {
	case "collections.defaultdict": // Its argument is the factory; items follow.
		if len(args) <= 1 {
			return new(dict)
		}
	case "builtins.dict", "collections.OrderedDict", "collections.Counter":
		if len(args) == 0 {
			return new(dict)
		}
		if _, ok := first.(*dict); ok {
			return first
		}
	case "builtins.list", "builtins.tuple", "builtins.set", "builtins.frozenset", "collections.deque", "torch.Size":
		items, ok := sequence(first)
		if len(args) == 0 || ok && len(items) == 0 {
			return new(list)
		}
		if ok {
			return first
		}
	case "builtins.bytes", "builtins.bytearray", "_codecs.encode":
		return bytesValue(args)
	case "torch.device":
		return device(args)
	case "numpy.generic":
		return numpyScalar(argument[*object](args, 0), argument[any](args, 1))
	case "builtins.getattr": // A nested class, a method or an enum's member.
		owner, name := argument[*object](args, 0), argument[string](args, 1)
		if owner != nil && name != "" {
			return &object{class: owner.class + "." + name}
		}
	case "copyreg._reconstructor", "copyreg.__newobj__":
		return reconstruct(class, args)
	}
	return nil
}

// reconstruct names the real class of an instance in protocols 0 and 1.
func reconstruct(helper string, args []any) any {
	class := argument[*object](args, 0)
	if class == nil {
		return nil
	}
	made := &object{class: class.class, instance: true, args: args[1:]}
	if helper == "copyreg._reconstructor" { // (class, base, the base's value or None)
		made.args = nil
		if fields := argument[*tuple](args, 2); fields != nil {
			made.args = *fields
		} else if argument[any](args, 2) != nil {
			made.args = args[2:]
		}
	}
	return made
}

func bytesValue(args []any) any {
	if len(args) == 0 {
		return ""
	}
	switch value := args[0].(type) {
	case []byte, latin1:
		return value
	case string:
		if len(args) == 1 {
			return value
		}
		if codec := argument[string](args, 1); codec == "latin1" || codec == "latin-1" {
			return latin1(value)
		}
	}
	return nil
}

func device(args []any) any {
	kind := argument[string](args, 0)
	if kind == "" || len(kind) > maxLabelBytes {
		return nil
	}
	if len(args) == 1 {
		return kind
	}
	if index, ok := args[1].(int); ok {
		return kind + ":" + strconv.Itoa(index)
	}
	return nil
}

// argument returns args[i], or the zero value if it is missing or not a T.
func argument[T any](args []any, i int) (value T) {
	if i < len(args) {
		value, _ = args[i].(T)
	}
	return value
}

func sequence(value any) ([]any, bool) {
	switch v := value.(type) {
	case *list:
		return *v, true
	case *tuple:
		return *v, true
	}
	return nil, false
}

func (s latin1) bytes() []byte {
	out := make([]byte, 0, len(s))
	for _, r := range s {
		out = append(out, byte(r))
	}
	return out
}

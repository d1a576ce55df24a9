// Package nilarg turns a nil argument of an exported function into an error, so
// that it does not become a panic somewhere below.
package nilarg

import (
	"fmt"
	"reflect"
)

// Check returns an error if one of args is nil or a nil pointer. They are the
// first arguments of the named function, in order.
func Check(function string, args ...any) error {
	for i, arg := range args {
		if v := reflect.ValueOf(arg); !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() {
			return fmt.Errorf("%s: argument %d is nil", function, i+1)
		}
	}
	return nil
}

// Package nilarg turns a nil argument or a zero receiver of an exported function
// into an error, so that it does not become a panic somewhere below.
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

// Unmade returns the error for the zero value of the named type, which has a constructor.
func Unmade(typ string) error {
	return fmt.Errorf("%s: the zero value is not usable; call its constructor", typ)
}

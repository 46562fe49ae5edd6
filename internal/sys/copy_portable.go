//go:build !amd64 || purego

package sys

import "unsafe"

func copyLarge(_, _ unsafe.Pointer, _ int) bool { return false }

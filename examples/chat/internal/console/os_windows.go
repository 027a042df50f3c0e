package console

import (
	"os"

	"golang.org/x/sys/windows"
)

// enableEscapes has a Windows console obey escape sequences, if it can.
func enableEscapes(out *os.File) bool {
	var mode uint32
	handle := windows.Handle(out.Fd())
	return windows.GetConsoleMode(handle, &mode) == nil &&
		windows.SetConsoleMode(handle, mode|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING) == nil
}

// suspend does nothing: Windows has no job control.
func (c *Console) suspend() {}

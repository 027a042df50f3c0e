package wire

import (
	"bytes"
	"testing"
)

func FuzzRead(f *testing.F) {
	var sample bytes.Buffer
	if err := Write(&sample, Frame{Kind: Call, N: 3, Time: 1, Name: "echo", Data: []byte("{}")}); err != nil {
		f.Fatal(err)
	}
	f.Add(sample.Bytes())
	f.Add(bytes.Repeat([]byte{0xff}, 40))
	f.Fuzz(func(t *testing.T, stream []byte) {
		const room = 100
		frame, err := Read(bytes.NewReader(stream), room)
		var again bytes.Buffer
		if err == nil && (Write(&again, frame) != nil || !bytes.HasPrefix(stream, again.Bytes()) || len(frame.Name)+len(frame.Data) > room) {
			t.Errorf("read %+v", frame)
		}
	})
}

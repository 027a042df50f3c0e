package host_test

import (
	"fmt"
	"log"

	"github.com/patchbay/patchbay/host"
)

func ExampleLoadConfig() {
	opts, err := host.LoadConfig("testdata/config.jsonc", nil)
	if err != nil {
		log.Fatal(err) // with the file, line and cause of each mistake
	}
	for _, s := range opts.Servers {
		fmt.Println(s.Name, s.Command+s.URL)
	}
	fmt.Println("denied:", opts.Policy.Deny)
	// Output:
	// fs npx
	// crm https://crm.example/mcp
	// denied: [fs:move_*]
}

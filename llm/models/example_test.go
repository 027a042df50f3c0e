package models_test

import (
	"fmt"
	"log"

	"github.com/patchbay/patchbay/llm/models"
)

func ExampleFromEnv() {
	model, err := models.FromEnv(models.Options{Model: "anthropic:granite", BaseURL: "http://localhost:8080"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(model)
	// Output: granite at localhost:8080
}

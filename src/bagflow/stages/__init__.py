"""One file for each rule of the workflow. A stage loads its inputs and calls the library."""

module flights

go 1.23

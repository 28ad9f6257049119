NADYA ?= nadya
BUILD ?= build

run: $(BUILD)/from_c $(BUILD)/from_cpp
	$(BUILD)/from_c
	$(BUILD)/from_cpp

$(BUILD)/libimages.a: images.ndy
	mkdir -p $(BUILD)
	$(NADYA) compile images.ndy -static -o $@ --header $(BUILD)/images.h

$(BUILD)/libimages.so: images.ndy
	mkdir -p $(BUILD)
	$(NADYA) compile images.ndy -shared -o $@ --header $(BUILD)/images.h

$(BUILD)/from_c: from_c.c $(BUILD)/libimages.a
	$(CC) $(CFLAGS) -I$(BUILD) $^ -lm -pthread -o $@

$(BUILD)/from_cpp: from_cpp.cpp $(BUILD)/libimages.so
	$(CXX) $(CXXFLAGS) -I$(BUILD) $< -L$(BUILD) -limages -Wl,-rpath,'$$ORIGIN' -o $@

.PHONY: run

# make          builds build/demo, with the recipe applied
# make check    compares what it prints with the untuned program
# make tune     searches again, and rewrites distances.recipe

NESTUNE ?= nestune
# Where the compiler fuses multiply-adds, as on AArch64, the original would have no fixed bits to compare with.
CFLAGS ?= -O2 -Wall -ffp-contract=off
# The vector unit that `make tune` writes for. Any other machine runs the original loops.
TUNE_FLAGS ?= --target portable

quoted = '$(subst ','\'',$1)'
AS_BUILT = --cc $(call quoted,$(CC)) --cflags $(call quoted,$(CPPFLAGS) $(CFLAGS))

build/demo: build/main.o build/distances.tuned.o
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LDLIBS) -o $@

build/untuned: build/main.o build/distances.o
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LDLIBS) -o $@

build/%.o: src/%.c
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

# The original's object stands for its headers, whose functions may be copied into the tuned file.
build/distances.tuned.c: src/distances.c distances.recipe build/distances.o
	$(NESTUNE) apply $< --recipe @distances.recipe $(AS_BUILT) -o $@

# The tuned file includes what lies beside the original.
build/distances.tuned.o: build/distances.tuned.c
	$(CC) -iquote src $(CPPFLAGS) $(CFLAGS) -c $< -o $@

check: build/demo build/untuned
	build/untuned > build/expected.txt
	build/demo > build/found.txt
	cmp build/expected.txt build/found.txt

tune:
	$(NESTUNE) tune src/distances.c src/main.c $(AS_BUILT) $(TUNE_FLAGS) \
		--save-recipe distances.recipe --results build/nestune-results -o build/distances.tuned.c

clean:
	rm -rf build

.PHONY: check tune clean
-include $(wildcard build/*.d)

#define NT_SPELL(...) #__VA_ARGS__

#define NT_SAME(call, text) (__builtin_strcmp(NT_SPELL(call), text) == 0)

#define NT_WHOLE(call) (sizeof +call == sizeof(+(call)))

/* An enumeration is compatible with its integer type, but pointers to them may not be. */
#define NT_IS(place, type) (__builtin_types_compatible_p(__typeof__(place) const *, type const *) \
    || (__builtin_types_compatible_p(__typeof__(place), type) \
        && __builtin_types_compatible_p(__typeof__(place) const *, __typeof__(((void)0, (place))) const *)))

#define NT_IS_POINTER(place) (__builtin_types_compatible_p(__typeof__(place), __typeof__(&(place)[0])))

#define NT_IS_RESTRICT(place) (!__builtin_types_compatible_p(__typeof__(place) const *, __typeof__((place)[0]) *const *))

#define NT_IS_UNIT(name) (__builtin_strcmp( \
    &("/" __BASE_FILE__)[(sizeof __BASE_FILE__ + 1 - sizeof name) * (sizeof __BASE_FILE__ + 1 >= sizeof name)], name) == 0)

#ifdef __clang__
#define NT_IS_BUILTIN(function, arguments) __has_builtin(function)
#else
#define NT_IS_BUILTIN(function, arguments) __builtin_constant_p(function arguments > 0)
#endif

#if defined __FAST_MATH__ || defined __ASSOCIATIVE_MATH__ || defined __RECIPROCAL_MATH__
#define NT_HAS_UNSAFE_MATH 1
#else
#define NT_HAS_UNSAFE_MATH 0
#endif

#if __FINITE_MATH_ONLY__
#define NT_HAS_FINITE_MATH 1
#else
#define NT_HAS_FINITE_MATH 0
#endif

#ifdef _OPENMP
#define NT_HAS_OPENMP 1
#else
#define NT_HAS_OPENMP 0
#endif

#define NT_EQUALS(value, constant) ((value) >= (constant) && (value) <= (constant))

#define NT_IS_COPIED(place, value) (__builtin_memcmp(&(place), &(__typeof__(place)){value}, sizeof(place)) == 0)

#define NT_IS_SPECIAL_EXPONENT(value) \
    (NT_EQUALS(value, 2) || NT_EQUALS(value, -1) || NT_EQUALS(2 * (value), 1) || NT_EQUALS(2 * (value), -1))

#define NT_KNOWN(value) __extension__({ __typeof__(value) NT_known_value = (value); NT_known_value; })

#define NT_HIDDEN(value) __extension__({ volatile __typeof__(value) NT_hidden_value = (value); NT_hidden_value; })

#define NT_IS_CONSTANT(value) __builtin_constant_p((double)(value))

#ifdef __OPTIMIZE__
#define NT_IS_PROPAGATED(value) NT_IS_CONSTANT(value)
#else
#define NT_IS_PROPAGATED(value) 1
#endif

#if defined __OPTIMIZE__ || !defined __clang__
#define NT_FOLDS_LITERALS 1
#else
#define NT_FOLDS_LITERALS 0
#endif

#if defined __OPTIMIZE__ && defined __NO_INLINE__
#define NT_INLINES 0
#else
#define NT_INLINES 1
#endif

#ifdef __clang__
#define NT_IS_CLANG 1
#else
#define NT_IS_CLANG 0
#endif

/* gcc shows in a macro that complex products may lose infinities. */
#if __FINITE_MATH_ONLY__ || (defined __GCC_IEC_559_COMPLEX && !__GCC_IEC_559_COMPLEX)
#define NT_HAS_IEC_COMPLEX 0
#else
#define NT_HAS_IEC_COMPLEX 1
#endif

/* Where no macro shows the rule, one product does. It raises no exception. */
#if __FINITE_MATH_ONLY__
#define NT_RECOVERS_INFINITIES 0
#else
#define NT_RECOVERS_INFINITIES (__extension__({ \
    volatile float NT_infinity = __builtin_inff(); float _Complex NT_left, NT_right; \
    __real__ NT_left = NT_infinity, __imag__ NT_left = __builtin_nanf(""); __real__ NT_right = __imag__ NT_right = 1; \
    !__builtin_isnan(__real__ (NT_left * NT_right)); }))
#endif

/* An integer that is made complex brings a positive zero, which a sum with a negative one shows. */
#define NT_INTEGERS_TURN_COMPLEX(expected) \
    (NT_HAS_UNSAFE_MATH || (!__builtin_signbit(__imag__ (-(float _Complex)0.0f + 1))) == (expected))

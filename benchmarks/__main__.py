from benchmarks.main import main

# `main` is a module of its own because a new process cannot import from `__main__`.
if __name__ == "__main__":
    main()

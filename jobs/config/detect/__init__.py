from jobs.config.files import Files


class Detection:
    sentences: tuple[str, ...] = ("No known stack was found.",)

    def as_file(self) -> dict[str, object]:
        return {}


def detect(files: Files) -> Detection:
    return Detection()

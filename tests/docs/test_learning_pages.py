"""The examples of the pages on training."""

from docs.runner import check_page, for_each_page


@for_each_page("learning")
def test_examples_print_what_the_page_says(page, request):
    check_page(page, request)

"""The examples of the pages on studies and measurements."""

from docs.runner import check_page, for_each_page


@for_each_page("studies")
def test_examples_print_what_the_page_says(page, request):
    check_page(page, request)
